package media

import (
	"fmt"
	"net"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// The files of one machine. The scripts name them by relative URLs, so the
// service that hands them out need not know its own address.
const (
	// MachinesDir lies beside the entry script and holds a folder for each
	// MAC address, spelt with hyphens.
	MachinesDir = "machines"
	ScriptFile  = "boot.ipxe"
	KernelFile  = "kernel"
	RamdiskFile = "ramdisk"
	ISOFile     = "boot.iso"
)

// leave hands over to the firmware's next boot device. It reports a failure
// because UEFI takes success to mean that the boot is over, and shows its menu.
const leave = "exit 1\n"

// retry ends a script that has a label "try". The trailing "||" keeps a false
// comparison from ending the script.
const retry = `:retry
inc attempt
iseq ${attempt} 5 && goto give_up ||
echo Ingot: trying again in ${attempt} s
sleep ${attempt}
goto try
:give_up
echo Ingot: giving up; going on to the next boot device
` + leave

// EntryScript is the first script of every machine. It runs the script of the
// NIC that booted, which is netX; a bare ${mac} would be the first NIC's.
// Fetching and running are separate so that only a failed fetch is retried.
const EntryScript = `#!ipxe
set attempt:int32 0
:try
imgfree
imgfetch --name machine --timeout 30000 ` + MachinesDir + `/${netX/mac:hexhyp}/` + ScriptFile + ` || goto retry
imgexec machine ||
` + leave + retry

// LocalBootScript sends a machine on to its next boot device.
const LocalBootScript = `#!ipxe
echo Ingot: nothing to boot from the network; going on to the next boot device
` + leave

// DiscoveryScript runs the script for iPXE's own architecture.
const DiscoveryScript = `#!ipxe
chain --timeout 30000 ${buildarch}/` + ScriptFile + ` ||
` + leave

// A LinuxBoot is a kernel and ramdisk for one machine.
type LinuxBoot struct {
	// MAC is the NIC that boots.
	MAC net.HardwareAddr
	// An empty URL stands for KernelFile or RamdiskFile beside the script.
	KernelURL, RamdiskURL string
	Params                string
}

// Script returns the iPXE script that boots b.
func (b LinuxBoot) Script() (string, error) {
	if len(b.MAC) != 6 {
		return "", model.Invalid.Errorf("network boot needs an Ethernet MAC address, not %q", b.MAC)
	}
	kernel, err := location(b.KernelURL, KernelFile)
	if err != nil {
		return "", err
	}
	ramdisk, err := location(b.RamdiskURL, RamdiskFile)
	if err != nil {
		return "", err
	}
	if err := CheckKernelParams(b.Params); err != nil {
		return "", err
	}
	// Under UEFI the kernel finds its ramdisk by the name in initrd=. Ours come
	// first, since the kernel ignores whatever follows a "--" in Params.
	params := strings.TrimSpace(fmt.Sprintf("initrd=%s BOOTIF=01-%s %s",
		RamdiskFile, strings.ReplaceAll(b.MAC.String(), ":", "-"), b.Params))
	// The timeouts run from the last progress, not from the start of a download.
	return fmt.Sprintf(`#!ipxe
set attempt:int32 0
:try
imgfree
kernel --name %s --timeout 60000 %s %s || goto retry
initrd --name %s --timeout 60000 %s || goto retry
boot || goto retry
`, KernelFile, kernel, params, RamdiskFile, ramdisk) + retry, nil
}

// ISOScript returns the iPXE script that boots an ISO image as if it were a
// disk. Its server must answer requests for ranges.
func ISOScript(address string) (string, error) {
	if err := CheckBootURL(address); err != nil {
		return "", model.Invalid.Errorf("%s: %w", ISOFile, err)
	}
	return "#!ipxe\nset attempt:int32 0\n:try\nimgfree\nsanboot " + address + " || goto retry\n" + retry, nil
}

func location(address, file string) (string, error) {
	if address == "" {
		return file, nil
	}
	if err := CheckBootURL(address); err != nil {
		return "", model.Invalid.Errorf("%s: %w", file, err)
	}
	return address, nil
}
