package media

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// GRUBFile is the name of a GRUB script. The first lies in GRUBDir.
const (
	GRUBFile = "grub.cfg"
	GRUBDir  = "grub"
)

// GRUBEntryScript runs the script of the NIC that booted.
const GRUBEntryScript = `for attempt in 1 2 3 4; do
  source "/` + MachinesDir + `/${net_default_mac}/` + GRUBFile + `"
  sleep $attempt
done
exit 1
`

// GRUBLocalBootScript sends a machine on to its next boot device.
const GRUBLocalBootScript = `echo 'Ingot: nothing to boot from the network; going on to the next boot device'
exit 1
`

// GRUBDiscoveryScript runs the script for GRUB's own architecture.
const GRUBDiscoveryScript = `source "/` + MachinesDir + `/${net_default_mac}/${grub_cpu}/` + GRUBFile + `"
exit 1
`

// GRUBNeedsIPXEScript is for a machine that another DHCP server gave GRUB,
// although only iPXE can fetch its files.
const GRUBNeedsIPXEScript = `echo 'Ingot: the kernel or ramdisk of this node is a URL; give it iPXE, or the boot interface pxe or http'
sleep 10
exit 1
`

// GRUBScript returns the GRUB script that boots b. GRUB speaks no TLS, so it
// gets both files from Ingot, wherever they come from. They lie in a folder of
// the tree. If web is valid, GRUB tries that HTTP server before the one that it
// came from, since TFTP is slow.
func (b LinuxBoot) GRUBScript(folder string, web netip.AddrPort) (string, error) {
	if len(b.MAC) != 6 {
		return "", model.Invalid.Errorf("network boot needs an Ethernet MAC address, not %q", b.MAC)
	}
	mac := strings.ReplaceAll(b.MAC.String(), ":", "-")
	devices := []string{"$root"}
	if web.IsValid() {
		devices = []string{"http," + web.String(), "$root"}
	}
	return grubScript(devices, folder+KernelFile, "BOOTIF=01-"+mac+" "+b.Params, folder+RamdiskFile)
}

// grubScript loads the files from the first of the devices that has them.
func grubScript(devices []string, kernel, params string, ramdisks ...string) (string, error) {
	words, err := grubWords(params)
	return fmt.Sprintf(`for attempt in 1 2 3 4; do
  for device in "%s"; do
    echo "Ingot: GRUB is loading from ($device)"
    if linux ($device)%s %s; then
      if initrd ($device)%s; then boot; fi
    fi
  done
  sleep $attempt
done
echo 'Ingot: giving up; going on to the next boot device'
exit 1
`, strings.Join(devices, `" "`), kernel, words, strings.Join(ramdisks, " ($device)")), err
}

// CheckGRUBParams refuses a command line that GRUB would hand to the kernel
// with another meaning. The error never quotes the line.
func CheckGRUBParams(params string) error {
	_, err := grubWords(params)
	return err
}

// grubWords puts each kernel parameter in single quotes, within which GRUB
// expands nothing. It would pass a quote or a backslash on with a backslash
// before it, but puts double quotes back around a word that has a space.
func grubWords(params string) (string, error) {
	if strings.ContainsFunc(params, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return "", model.Invalid.Errorf("kernel parameters for GRUB must be printable ASCII with no single quote or backslash")
	}
	quoted := false
	words := strings.FieldsFunc(strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			quoted = !quoted
			return -1
		case r == ' ' && !quoted:
			return '\n'
		}
		return r
	}, params), func(r rune) bool { return r == '\n' })
	if quoted {
		return "", model.Invalid.Errorf("a double quote in the kernel parameters is not closed")
	}
	for i, word := range words {
		words[i] = "'" + word + "'"
	}
	return strings.Join(words, " "), nil
}
