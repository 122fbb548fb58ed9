package ramdisk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/boot"
)

const (
	// KernelName is the kernel's file in the output folder.
	KernelName = "ingot.kernel"
	// InitramfsName is the ramdisk's file in the output folder.
	InitramfsName = "ingot.initramfs"
	// ShimName is the signed first loader in the output folder.
	ShimName = "ingot.shim"
	// GRUBName is the signed loader that it starts.
	GRUBName = "ingot.grub"

	caBundle = "/etc/ssl/certs/ca-certificates.crt"
	// moduleLayout changes whenever moduleArchive's format does, to retire cached archives.
	moduleLayout = 2
)

// Result describes a built ramdisk.
type Result struct {
	// Kernel and Initramfs are paths.
	Kernel        string `json:"kernel"`
	Initramfs     string `json:"initramfs"`
	KernelVersion string `json:"kernel_version"`
	// Size is that of both files together, in bytes.
	Size int64 `json:"size"`
}

// Build writes the kernel, the initramfs and the signed loaders. The same inputs give the same bytes.
func Build(ctx context.Context, o Options) (Result, error) {
	arch, err := findArchitecture(o.Arch)
	if err != nil {
		return Result{}, err
	}
	agent, dynamic, err := readAgent(o.AgentPath, arch)
	if err != nil {
		return Result{}, err
	}
	c, err := openCache(ctx, o.CacheDir)
	if err != nil {
		return Result{}, err
	}
	defer c.close()
	s := source{cache: c, arch: arch, options: o}
	added, err := gather(ctx, s)
	if err != nil {
		return Result{}, err
	}
	plain := len(added.files) == 0 && len(o.Modules) == 0 && !dynamic
	if dynamic {
		if err := added.addLibraries("/", agentName, agent); err != nil {
			return Result{}, err
		}
	}
	if err := added.addStandardTools(ctx); err != nil {
		return Result{}, err
	}
	k, err := unpackKernel(ctx, s)
	if err != nil {
		return Result{}, err
	}
	kernel, err := os.ReadFile(k.Image)
	if err != nil {
		return Result{}, err
	}
	modules, err := cachedModules(ctx, s, k)
	if err != nil {
		return Result{}, err
	}
	system, err := systemArchive(ctx, s, agent, added)
	if err != nil {
		return Result{}, err
	}
	loaders, err := signedLoaders(ctx, s)
	if err != nil {
		return Result{}, err
	}
	// The kernel unpacks archives one after the other, compressed or not.
	initramfs := append(modules, system...)

	dir := cmp.Or(o.OutDir, ".")
	r := Result{filepath.Join(dir, KernelName), filepath.Join(dir, InitramfsName), k.Version, int64(len(kernel) + len(initramfs))}
	if plain && r.Size > arch.maxSize {
		return Result{}, fmt.Errorf("the kernel and the ramdisk come to %d bytes, over the limit of %d", r.Size, arch.maxSize)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Result{}, err
	}
	err = errors.Join(
		replace(r.Kernel, kernel),
		replace(r.Initramfs, initramfs),
		replace(filepath.Join(dir, ShimName), loaders.Shim),
		replace(filepath.Join(dir, GRUBName), loaders.GRUB))
	if err != nil {
		return Result{}, err
	}
	return r, nil
}

func cachedModules(ctx context.Context, s source, k Kernel) ([]byte, error) {
	c, o := s.cache, s.options
	firmware, err := unpackFirmware(ctx, s)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(fmt.Append(nil, moduleLayout, filepath.Base(k.Root), wanted, unwanted, s.arch.modules, o.Modules, firmware))
	dir, err := c.entry(fmt.Sprintf("modules-%x", key[:12]), func(dir string) error {
		o.report("Compressing the drivers and firmware of Linux %s", k.Version)
		data, err := moduleArchive(ctx, k, s.arch, o.Modules, firmware)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "modules.cpio"), data, 0o644)
	})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "modules.cpio"))
}

// systemArchive holds everything but the modules, compressed.
func systemArchive(ctx context.Context, s source, agent []byte, added *additions) ([]byte, error) {
	shell, applets, err := busybox(ctx, s)
	if err != nil {
		return nil, err
	}
	authorities, err := os.ReadFile(caBundle)
	if err != nil {
		return nil, fmt.Errorf("install ca-certificates, which HTTPS downloads in the ramdisk need: %w", err)
	}
	records := append(directories("bin", "dev", "etc", "etc/ssl", "etc/ssl/certs", "lib", "mnt", "proc", "root", "run", "sys", "tmp", "usr", "usr/libexec"),
		cpio.CharDev("dev/console", 0o600, 5, 1),
		// Go's runtime opens this in place of a console that the machine lacks.
		cpio.CharDev("dev/null", 0o666, 1, 3),
		file("init", agent, 0o755),
		cpio.Symlink("bin/"+agentName, "/init"),
		cpio.Symlink(strings.TrimPrefix(boot.Modprobe, "/"), "/init"),
		file(strings.TrimPrefix(boot.MarkerFile, "/"), []byte("The agent may erase the disks of a machine that booted this file system.\n"), 0o644),
		file(strings.TrimPrefix(caBundle, "/"), authorities, 0o644),
		file("etc/passwd", []byte("root:x:0:0::/root:/bin/sh\nrescue:x:0:0::/root:/bin/sh\n"), 0o644),
		file("etc/group", []byte("root:x:0:\n"), 0o644),
		file("etc/hosts", []byte("127.0.0.1 localhost\n::1 localhost\n"), 0o644),
		file("bin/busybox", shell, 0o755),
		cpio.Symlink("bin/mkfs.ext2", "/"+mkfs),
		cpio.Symlink("bin/mkfs.ext3", "/"+mkfs),
	)
	for _, applet := range applets {
		if applet != "busybox" && !strings.HasPrefix(applet, "mkfs.ext") {
			records = append(records, cpio.Symlink("bin/"+applet, "busybox"))
		}
	}
	if records, err = added.over(records); err != nil {
		return nil, err
	}
	data, err := archive(records)
	if err != nil {
		return nil, err
	}
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		return nil, err
	}
	defer encoder.Close()
	return encoder.EncodeAll(data, nil), nil
}

// replace never shows a booting machine half a file.
func replace(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".ingot-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(0o644), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
