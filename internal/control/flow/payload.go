package flow

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func booter(m *machine.Machine) (driver.Booter, error) {
	return machine.Needs[driver.Booter](m, model.BootInterface, "boot a ramdisk")
}

// bootFile returns an http(s) URL as it is, and for anything else the real
// path of a regular file in an allowed folder. The file will be served without
// a login, and whoever may edit the node chooses its name.
func (f *Flows) bootFile(location string) (string, error) {
	u, err := url.Parse(location)
	switch {
	case err == nil && (u.Scheme == "http" || u.Scheme == "https"):
		return location, media.CheckBootURL(location)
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

// isPrivate keeps the keys, the database and tenants' images from being served,
// even if the data folder lies in an allowed one.
func (f *Flows) isPrivate(path string) bool {
	data, err := filepath.EvalSymlinks(f.Config.Default.StatePath)
	private := []string{f.Config.Agent.LogsPath}
	if f.Images != nil {
		private = append(private, f.Images.Dir, f.Publisher.Dir)
	}
	return (err == nil && filepath.Dir(path) == data) || within(path, private) ||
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
