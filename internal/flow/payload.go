package flow

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/agentproto"
	"github.com/ingot-metal/ingot/internal/bootmedia"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/machine"
	"github.com/ingot-metal/ingot/internal/model"
)

func booter(m *machine.Machine) (driver.Booter, error) {
	return machine.Needs[driver.Booter](m, model.BootInterface, "boot a ramdisk")
}

// fromNetwork reports whether the machine needs boot files and a port.
func fromNetwork(m *machine.Machine) (bool, error) {
	b, err := booter(m)
	if err != nil {
		return false, err
	}
	return b.FromNetwork(), m.Validate(model.BootInterface)
}

// agentPayload returns the ramdisk that a machine boots for a kind of work.
func (f *Flows) agentPayload(m *machine.Machine, work lifecycle.Work) (model.Payload, error) {
	info, c := m.Target.Info, f.Config.Conductor
	kernel := cmp.Or(info.Text("deploy_kernel"), c.DeployKernel)
	ramdisk := cmp.Or(info.Text("deploy_ramdisk"), c.DeployRamdisk)
	params := []string{f.kernelParams(info), f.AgentParams}
	switch work {
	case lifecycle.RescueWork:
		kernel = cmp.Or(info.Text("rescue_kernel"), c.RescueKernel, kernel)
		ramdisk = cmp.Or(info.Text("rescue_ramdisk"), c.RescueRamdisk, ramdisk)
	case lifecycle.InspectWork:
		params = append(params, agentproto.ParamCollectors+"=default,logs", f.Config.Inspector.ExtraParams)
	}
	dir := f.Config.Netboot.RamdiskDir
	payload, err := f.payload(m, cmp.Or(kernel, filepath.Join(dir, "ingot.kernel")), cmp.Or(ramdisk, filepath.Join(dir, "ingot.initramfs")), params...)
	if errors.Is(err, model.NotFound) && (kernel == "" || ramdisk == "") {
		return payload, model.Invalid.Errorf("there is no agent ramdisk: run `ingot ramdisk build --dir %s`", dir)
	} else if errors.Is(err, model.NotFound) {
		return payload, model.Invalid.Errorf("%s", err.Error())
	}
	return payload, err
}

// instancePayload returns the system that the ramdisk deploy interface boots.
func (f *Flows) instancePayload(m *machine.Machine) (model.Payload, error) {
	info := m.Node.InstanceInfo
	payload, err := f.payload(m, info.Text("kernel"), info.Text("ramdisk"),
		"root=/dev/ram0", f.kernelParams(m.Target.Info.Merge(info)), info.Text("ramdisk_kernel_arguments"))
	if errors.Is(err, model.NotFound) {
		err = model.Invalid.Errorf("%s", err.Error())
	}
	return payload, err
}

func (f *Flows) kernelParams(info model.Object) string {
	return strings.ReplaceAll(cmp.Or(info.Text("kernel_append_params"), "%default%"), "%default%", f.Config.PXE.KernelParams)
}

func (f *Flows) payload(m *machine.Machine, kernel, ramdisk string, params ...string) (p model.Payload, err error) {
	p = model.Payload{Params: strings.TrimSpace(strings.Join(params, " "))}
	if err := bootmedia.CheckKernelParams(p.Params); err != nil {
		return p, err
	}
	if networked, err := fromNetwork(m); err != nil || !networked {
		return p, err
	}
	if p.Kernel, err = f.bootFile(kernel); err != nil {
		return p, fmt.Errorf("the kernel: %w", err)
	}
	if p.Ramdisk, err = f.bootFile(ramdisk); err != nil {
		return p, fmt.Errorf("the ramdisk: %w", err)
	}
	return p, nil
}

// bootFile returns an http(s) URL as it is, and for anything else the real
// path of a regular file in an allowed folder. The file will be served without
// a login, and whoever may edit the node chooses its name.
func (f *Flows) bootFile(location string) (string, error) {
	u, err := url.Parse(location)
	switch {
	case err == nil && (u.Scheme == "http" || u.Scheme == "https"):
		return location, bootmedia.CheckBootURL(location)
	case err == nil && u.Scheme == "file" && u.Host == "":
		location = u.Path
	case !filepath.IsAbs(location):
		return "", model.Invalid.Errorf("it must be an http, https or file URL")
	}
	folders := append([]string{f.Config.Netboot.RamdiskDir}, f.Config.Conductor.AllowedFilePaths...)
	refusal := model.Invalid.Errorf("%s is not a regular file under [conductor]file_url_allowed_paths", location)
	resolved, err := filepath.EvalSymlinks(location)
	if err != nil {
		// Whether a file exists elsewhere is not the caller's business.
		if within(filepath.Clean(location), folders) {
			return "", model.NotFound.Errorf("%s does not exist", location)
		}
		return "", refusal
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() || !within(resolved, folders) || f.isPrivate(resolved) {
		return "", refusal
	}
	return resolved, nil
}

// isPrivate keeps the keys and the database from being served, even if the
// data folder lies in an allowed one.
func (f *Flows) isPrivate(path string) bool {
	data, err := filepath.EvalSymlinks(f.Config.Default.StatePath)
	return (err == nil && filepath.Dir(path) == data) || within(path, []string{f.Config.Agent.LogsPath}) ||
		strings.HasSuffix(f.Config.Database.Connection, "/"+strings.TrimSuffix(filepath.Base(path), "-wal"))
}

func within(path string, folders []string) bool {
	for _, folder := range folders {
		resolved, err := filepath.EvalSymlinks(folder)
		if err != nil {
			resolved = folder
		}
		for _, root := range []string{folder, resolved} {
			if rest, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rest) {
				return true
			}
		}
	}
	return false
}
