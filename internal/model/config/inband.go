package config

import "time"

// InBand holds the groups that steer the agent.
type InBand struct {
	Deploy Deploy `group:"deploy"`
	Agent  Agent  `group:"agent"`
}

// Deploy is the group [deploy].
type Deploy struct {
	DefaultBootMode  string        `option:"default_boot_mode" default:"uefi" choices:"uefi,bios" doc:"The boot mode of a node that names none."`
	FastTrack        bool          `option:"fast_track" doc:"Leave the agent running between operations. driver_info.fast_track overrides this."`
	FastTrackTimeout time.Duration `option:"fast_track_timeout" default:"300" doc:"How fresh the last heartbeat must be for an agent to be used again."`

	ExternalCallbackURL string `option:"external_callback_url" doc:"The URL that an agent from virtual media calls, if NAT lies between. It must lead to [netboot]agent_port."`

	ImageAuth     string   `option:"image_server_auth_strategy" default:"noauth" choices:"noauth,http_basic" doc:"With http_basic, the agent logs in to the image servers."`
	ImageUser     string   `option:"image_server_user" doc:"The user's name."`
	ImagePassword string   `option:"image_server_password" doc:"Its password."`
	ImageServers  []string `option:"image_server_urls" doc:"The servers that get this login, each as https://HOST or https://HOST:PORT. Required with http_basic."`

	ErasePriority         *int `option:"erase_devices_priority" doc:"The priority of erase_devices. Default: the agent's, 10."`
	EraseMetadataPriority *int `option:"erase_devices_metadata_priority" doc:"The priority of erase_devices_metadata. Default: the agent's, 99."`
	RandomPasses          int  `option:"shred_random_overwrite_iterations" default:"1" doc:"Passes of random data when a disk is overwritten."`
	Zeroize               bool `option:"shred_final_overwrite_with_zeros" default:"true" doc:"End an overwrite with a pass of zeros."`
	NVMeSecureErase       bool `option:"enable_nvme_secure_erase" default:"true" doc:"Erase NVMe disks with the sanitize or format command."`
	ATASecureErase        bool `option:"enable_ata_secure_erase" default:"true" doc:"Erase ATA disks with their security feature."`
	ContinueIfEraseFails  bool `option:"continue_if_disk_secure_erase_fails" doc:"Overwrite a disk whose secure erase failed, instead of failing."`
	EraseSkipReadOnly     bool `option:"erase_skip_read_only" doc:"Skip read-only disks, instead of failing."`
	EraseConcurrency      int  `option:"disk_erasure_concurrency" default:"32" min:"1" doc:"How many disks of one machine are erased at once."`
}

// Agent is the group [agent].
type Agent struct {
	AllowMD5       bool          `option:"allow_md5_checksum" doc:"Accept MD5 as an image's checksum."`
	RunImageCode   bool          `option:"enable_bios_bootloader_install" doc:"Let the agent run the image's own grub-install, as root. A partition image or software RAID needs it under a BIOS."`
	RequireTLS     bool          `option:"require_tls" default:"true" doc:"Refuse an agent that takes commands over plain HTTP."`
	RequireScript  bool          `option:"require_boot_script" default:"true" doc:"Give the token of a network boot only to the caller that fetched its boot script. Turn it off only if the agent is booted by other means, or ironic-python-agent calls from another address than its loader."`
	CommandTimeout time.Duration `option:"command_timeout" default:"60" min:"1" doc:"How long one request to an agent may take."`
	CollectLogs    string        `option:"deploy_logs_collect" default:"on_failure" choices:"always,on_failure,never" doc:"When to save the ramdisk's logs. A machine that is never powered off has them saved after each deploy too."`
	LogsPath       string        `option:"deploy_logs_local_path" doc:"Where to save them. Default: ramdisk-logs in the data folder."`
}
