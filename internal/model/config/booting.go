package config

import "time"

// Booting holds the groups that say how machines get their ramdisk.
type Booting struct {
	PXE     PXE     `group:"pxe"`
	Netboot Netboot `group:"netboot"`
}

// BootFiles is the part of [conductor] that names what is booted.
type BootFiles struct {
	DeployKernel     string            `option:"deploy_kernel" doc:"The agent's kernel, as an http(s) or file URL. Default: the one in the ramdisk folder."`
	DeployRamdisk    string            `option:"deploy_ramdisk" doc:"The agent's ramdisk, likewise."`
	RescueKernel     string            `option:"rescue_kernel" doc:"The kernel for a rescue. Default: the agent's."`
	RescueRamdisk    string            `option:"rescue_ramdisk" doc:"The ramdisk for a rescue. Default: the agent's."`
	DeployKernels    map[string]string `option:"deploy_kernel_by_arch" doc:"Kernels by cpu_arch, as aarch64:URL. They win over deploy_kernel."`
	DeployRamdisks   map[string]string `option:"deploy_ramdisk_by_arch" doc:"The same for deploy_ramdisk."`
	RescueKernels    map[string]string `option:"rescue_kernel_by_arch" doc:"The same for rescue_kernel."`
	RescueRamdisks   map[string]string `option:"rescue_ramdisk_by_arch" doc:"The same for rescue_ramdisk."`
	AllowedFilePaths []string          `option:"file_url_allowed_paths" default:"/var/lib/ironic,/shared/html,/templates,/opt/cache/files,/vagrant" doc:"The folders that file URLs may point into, besides the ramdisk folder."`
}

// PXE is the group [pxe].
type PXE struct {
	KernelParams     string        `option:"kernel_append_params" alias:"pxe_append_params" default:"nofb vga=normal" doc:"Kernel parameters for the ramdisk. A node's own value may include them as %default%."`
	BootRetryTimeout time.Duration `option:"boot_retry_timeout" doc:"Restart a machine, up to twice, whose agent has not got its token after this long; 0 turns that off."`
	CacheMiB         int           `option:"image_cache_size" default:"20480" doc:"The MiB of Glance's images to keep. Those used within the hour stay, even beyond that."`
	CacheMinutes     int           `option:"image_cache_ttl" default:"10080" doc:"After this many minutes unused, one is removed at the next download."`
}

// CacheLifetime is CacheMinutes, up to a century.
func (p PXE) CacheLifetime() time.Duration {
	return time.Duration(min(p.CacheMinutes, 5e7)) * time.Minute
}

// Netboot is the group [netboot], which Ironic does not have.
type Netboot struct {
	Interface     string        `option:"dhcp_interface" doc:"The network interface on which to serve DHCP and boot files, as --dhcp-interface. Off if unset."`
	Address       string        `option:"boot_address" doc:"Instead of dhcp_interface: the address on which to serve boot files and agents for another DHCP server; as --boot-address."`
	Proxy         bool          `option:"dhcp_proxy" doc:"With boot_address: tell firmware on that network what to boot, and leave addresses to its DHCP server."`
	Range         string        `option:"dhcp_range" doc:"The IPv4 or IPv6 addresses to lease, as FIRST-LAST; as --dhcp-range."`
	Relayed       []string      `option:"dhcp_relayed" doc:"More networks, behind DHCP relays, each as FIRST-LAST/BITS or FIRST-LAST/BITS via ROUTER. The default router is the relay."`
	Router        string        `option:"dhcp_router" doc:"The default gateway to announce."`
	DNS           []string      `option:"dhcp_dns" doc:"The name servers to announce."`
	LeaseTime     time.Duration `option:"dhcp_lease_time" default:"3600" min:"60" doc:"How long a lease lasts."`
	TFTPPort      int           `option:"tftp_port" default:"69" doc:"The port for boot loaders and what GRUB fetches. Firmware asks only on 69; 0 turns TFTP off."`
	HTTPPort      int           `option:"http_port" default:"6180" doc:"The port for boot files, ISO images and files for BMCs."`
	AgentPort     int           `option:"agent_port" default:"6386" doc:"The TLS port for the agents' lookup, heartbeat and inspection data."`
	ExternalURL   string        `option:"external_http_url" alias:"deploy.external_http_url" doc:"The URL by which BMCs reach http_port, if a proxy or NAT lies between. Default: http://, the boot address and that port."`
	IPXEDir       string        `option:"ipxe_dir" default:"/usr/lib/ipxe" doc:"The folder with undionly.kpxe, snponly.efi and, for arm64, snponly-arm64.efi."`
	GRUBDir       string        `option:"grub_dir" default:"/usr/lib/grub" doc:"The folder with GRUB's modules in i386-pc, x86_64-efi and, for arm64, arm64-efi."`
	SignedLoaders bool          `option:"signed_loaders" default:"true" doc:"Give UEFI machines Debian's signed shim and GRUB from the ramdisk folder, which Secure Boot accepts. Off, they get iPXE or an unsigned GRUB."`
	RamdiskDir    string        `option:"ramdisk_dir" doc:"The folder with ingot.kernel and ingot.initramfs, and with those for arm64 in arm64; as --ramdisk-dir. Default: ramdisk in the data folder."`
}

// SignedDir is the folder of the signed loaders, or "" if they are not to be used.
func (n Netboot) SignedDir() string {
	if !n.SignedLoaders {
		return ""
	}
	return n.RamdiskDir
}

// Serving reports whether machines can boot from the network.
func (n Netboot) Serving() bool { return n.Interface != "" || n.Address != "" }
