package ramdisk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

// listAge is how long private package lists are used before they are fetched again.
const listAge = 24 * time.Hour

// source fetches Debian packages of one architecture into the cache.
type source struct {
	cache   *cache
	arch    architecture
	options Options
}

func (s source) foreign() bool { return s.arch.name != runtime.GOARCH }

// key names a cache entry.
func (s source) key(name string) string { return name + "-" + s.arch.name }

// apt runs one of apt's programs as on a machine of the target architecture
// with nothing installed. This machine's lists serve if the architectures are
// the same. Nothing of its dpkg or apt is changed.
func (s source) apt(ctx context.Context, dir, tool string, args ...string) (string, error) {
	state := filepath.Join(s.cache.dir, s.key("apt"))
	config := filepath.Join(state, "apt.conf")
	text := fmt.Sprintf(`#clear APT::Update;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Architecture %[2]q; APT::Architectures { %[2]q; };
Dir::State::status "%[1]s/status"; Dir::State::extended_states "%[1]s/extended_states"; Dir::Cache "%[1]s";
Debug::NoLocking "true"; Acquire::Languages "none"; APT::Install-Recommends "false";
`, state, s.arch.name)
	if s.foreign() {
		text += fmt.Sprintf("Dir::State::Lists \"%s/lists\";\n", state)
	}
	if err := errors.Join(os.MkdirAll(state+"/lists/partial", 0o755), os.MkdirAll(state+"/archives/partial", 0o755),
		os.WriteFile(state+"/status", nil, 0o644), os.WriteFile(config, []byte(text), 0o644)); err != nil {
		return "", err
	}
	stamp := filepath.Join(state, "updated")
	if last, never := os.Stat(stamp); s.foreign() && (never != nil || time.Since(last.ModTime()) > listAge) {
		s.options.report("Fetching the list of %s packages", s.arch.name)
		_, err := run(ctx, "", "apt-get", "-c", config, "--error-on=any", "update")
		if err == nil {
			err = os.WriteFile(stamp, []byte("apt-get update\n"), 0o644)
		}
		if err != nil && never != nil { // an old list still names the cached packages
			return "", err
		}
	}
	return run(ctx, dir, tool, append([]string{"-c", config}, args...)...)
}

var kernelDependency = regexp.MustCompile(`Depends: (linux-image-\d\S*)`)

// kernel returns the package that linux-image-ARCH depends on.
func (s source) kernel(ctx context.Context) (string, error) {
	meta := "linux-image-" + s.arch.name
	list := s.apt
	if !s.foreign() { // the machine's own index is ready, and answers faster
		list = run
	}
	out, err := list(ctx, "", "apt-cache", "depends", meta)
	match := kernelDependency.FindStringSubmatch(out)
	if err != nil || match == nil {
		return "", errors.Join(fmt.Errorf("apt does not know %s: run `apt-get update` on Debian, or name a package with --kernel-deb", meta), err)
	}
	return s.download(ctx, match[1])
}

// download returns the cached file of a package, fetching it once.
func (s source) download(ctx context.Context, name string) (string, error) {
	dir, err := s.cache.entry(s.key("deb-"+name), func(dir string) error {
		s.options.report("Downloading %s", name)
		_, err := s.apt(ctx, dir, "apt-get", "download", name)
		return err
	})
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != 1 {
		return "", fmt.Errorf("%s must hold one package: remove that folder and try again", dir)
	}
	return filepath.Join(dir, files[0].Name()), nil
}

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]+$`)

// installed returns a folder that holds a package and all it depends on, unpacked.
func (s source) installed(ctx context.Context, name string) (string, error) {
	if !packageName.MatchString(name) {
		return "", fmt.Errorf("%q is not the name of a Debian package", name)
	}
	dir, err := s.cache.entry(s.key("root-"+name), func(dir string) error {
		s.options.report("Downloading %s and what it needs", name)
		archives := filepath.Join(dir, "archives")
		if err := os.MkdirAll(archives+"/partial", 0o755); err != nil {
			return err
		}
		if _, err := s.apt(ctx, "", "apt-get", "-o", "Dir::Cache::archives="+archives, "-o", "APT::Cmd::Pattern-Only=true", "--download-only", "--yes", "install", name); err != nil {
			return err
		}
		debs, _ := filepath.Glob(archives + "/*.deb")
		for _, deb := range debs {
			if _, err := run(ctx, "", "dpkg-deb", "-x", deb, dir+"/root"); err != nil {
				return err
			}
		}
		return os.RemoveAll(archives)
	})
	return filepath.Join(dir, "root"), err
}

// UnpackPackage returns a folder of the cache that holds one package, unpacked.
// It uses Arch, CacheDir and Progress of the options.
func UnpackPackage(ctx context.Context, o Options, name string) (string, error) {
	arch, err := findArchitecture(o.Arch)
	if err != nil {
		return "", err
	}
	c, err := openCache(ctx, o.CacheDir)
	if err != nil {
		return "", err
	}
	defer c.close()
	return source{c, arch, o}.unpack(ctx, name)
}

func (s source) unpack(ctx context.Context, name string) (string, error) {
	if !packageName.MatchString(name) {
		return "", fmt.Errorf("%q is not the name of a Debian package", name)
	}
	return s.cache.entry(s.key("files-"+name), func(dir string) error {
		deb, err := s.download(ctx, name)
		if err == nil {
			_, err = run(ctx, "", "dpkg-deb", "-x", deb, dir)
		}
		return err
	})
}
