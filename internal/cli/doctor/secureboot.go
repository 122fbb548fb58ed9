package doctor

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// checkSecureBoot follows what an x86 machine is given by default, from its
// first loader to the agent's kernel.
func checkSecureBoot(c *config.Config, loaders *media.Loaders) Finding {
	const check, refused = "Secure Boot", "firmware with Secure Boot on would refuse "
	dir := c.Netboot.RamdiskDir
	switch {
	case !c.Netboot.SignedLoaders:
		return found(check, Warning, refused+"the loaders, since [netboot]signed_loaders is off")
	case dir == "":
		return found(check, Skipped, "neither --data-dir nor --ramdisk-dir is named")
	}
	if err := loaders.CheckSigned(model.X86); err != nil {
		return found(check, Warning, refused+"the loaders: %v; run 'ingot ramdisk build --dir %s'", err, dir)
	}

	arch := string(model.X86)
	kernel := cmp.Or(c.Conductor.DeployKernels[arch], c.Conductor.DeployKernel, filepath.Join(dir, "ingot.kernel"))
	ramdisk := cmp.Or(c.Conductor.DeployRamdisks[arch], c.Conductor.DeployRamdisk)
	kernel, ramdisk = strings.TrimPrefix(kernel, "file://"), strings.TrimPrefix(ramdisk, "file://")
	if strings.Contains(kernel+ramdisk, "://") {
		return found(check, Warning, refused+"iPXE, which fetches the kernel or ramdisk that [conductor] names by URL; use files, or the boot interface pxe or http")
	}
	if err := media.CheckSignedKernel(kernel); err != nil {
		return found(check, Warning, refused+"the agent's kernel: %v", err)
	}
	if err := media.CheckGRUBParams(c.PXE.KernelParams); err != nil {
		return found(check, Warning, refused+"iPXE, which [pxe]kernel_append_params needs: %v", err)
	}
	return found(check, OK, "shim, GRUB and the agent's kernel bear signatures under the usual keys")
}
