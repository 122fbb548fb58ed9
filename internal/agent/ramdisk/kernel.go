package ramdisk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kernel is an unpacked kernel package.
type Kernel struct {
	// Image is the path of the bootable kernel.
	Image string
	// Root contains lib/modules/Version, indexed by depmod.
	Root    string
	Version string
}

// hasOption reports whether the package says that the kernel was built with an option.
func (k Kernel) hasOption(name string) bool {
	config, err := os.ReadFile(filepath.Join(k.Root, "boot", "config-"+k.Version))
	return err == nil && bytes.Contains(config, []byte("\n"+name+"=y\n"))
}

// UnpackKernel unpacks the kernel package into the cache, unless it is there
// already. It uses Arch, KernelDeb, CacheDir and Progress of the options.
func UnpackKernel(ctx context.Context, o Options) (Kernel, error) {
	arch, err := findArchitecture(o.Arch)
	if err != nil {
		return Kernel{}, err
	}
	cache, err := openCache(ctx, o.CacheDir)
	if err != nil {
		return Kernel{}, err
	}
	defer cache.close()
	return unpackKernel(ctx, source{cache: cache, arch: arch, options: o})
}

func unpackKernel(ctx context.Context, s source) (Kernel, error) {
	c, o := s.cache, s.options
	deb := o.KernelDeb
	if deb == "" {
		var err error
		if deb, err = s.forBoot().kernel(ctx); err != nil {
			return Kernel{}, err
		}
	}
	sum, err := fileDigest(deb)
	if err != nil {
		return Kernel{}, fmt.Errorf("read the kernel package: %w", err)
	}
	built, err := run(ctx, "", "dpkg-deb", "--field", deb, "Architecture")
	if err != nil {
		return Kernel{}, err
	}
	if built = strings.TrimSpace(built); built != s.arch.name && built != "all" {
		return Kernel{}, fmt.Errorf("%s is for %s, not %s: see --arch", deb, built, s.arch.name)
	}
	root, err := c.entry("kernel-"+sum, func(dir string) error {
		o.report("Unpacking %s", filepath.Base(deb))
		if _, err := run(ctx, "", "dpkg-deb", "-x", deb, dir); err != nil {
			return err
		}
		if err := linkModuleDirs(dir); err != nil {
			return err
		}
		k, err := findKernel(dir)
		if err != nil {
			return fmt.Errorf("%s: %w", deb, err)
		}
		_, err = run(ctx, "", "depmod", "-b", dir, k.Version)
		return err
	})
	if err != nil {
		return Kernel{}, err
	}
	return findKernel(root)
}

// linkModuleDirs makes the modules appear under both lib and usr/lib: packages
// use one or the other, and so do builds of depmod.
func linkModuleDirs(root string) error {
	for _, l := range []struct{ have, link, target string }{
		{"usr/lib/modules", "lib/modules", "../usr/lib/modules"},
		{"lib/modules", "usr/lib/modules", "../../lib/modules"},
	} {
		link := filepath.Join(root, l.link)
		if !exists(filepath.Join(root, l.have)) || exists(link) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
			return err
		}
		return os.Symlink(l.target, link)
	}
	return nil
}

func findKernel(root string) (Kernel, error) {
	versions, err := os.ReadDir(filepath.Join(root, "lib/modules"))
	if err != nil || len(versions) != 1 {
		return Kernel{}, errors.New("not a kernel package: it must hold the modules of exactly one kernel")
	}
	version := versions[0].Name()
	for _, name := range []string{"boot/vmlinuz-" + version, "lib/modules/" + version + "/vmlinuz"} {
		if image := filepath.Join(root, name); exists(image) {
			return Kernel{Image: image, Root: root, Version: version}, nil
		}
	}
	return Kernel{}, fmt.Errorf("not a kernel package: it has no boot/vmlinuz-%s", version)
}

// run returns a tool's output. It looks in sbin too, which ordinary users lack on PATH.
func run(ctx context.Context, dir, tool string, args ...string) (string, error) {
	path := ""
	for _, candidate := range []string{tool, "/usr/sbin/" + tool, "/sbin/" + tool} {
		if found, err := exec.LookPath(candidate); err == nil {
			path = found
			break
		}
	}
	if path == "" {
		return "", fmt.Errorf("%s is not installed (the build needs Debian's apt, dpkg and kmod)", tool)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", tool, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

func fileDigest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)[:12]), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
