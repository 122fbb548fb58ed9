package ramdisk

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const agentName = "ingot-agent"

func findAgent(path string) (string, error) {
	if path != "" {
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if beside := filepath.Join(filepath.Dir(self), agentName); exists(beside) {
			return beside, nil
		}
	}
	path, err := exec.LookPath(agentName)
	if err != nil {
		return "", errors.New("ingot-agent is neither beside this program nor on PATH: build it with `CGO_ENABLED=0 go build ./cmd/ingot-agent`, or name it with --agent")
	}
	return path, nil
}

func readAgent(path string) ([]byte, error) {
	path, err := findAgent(path)
	if err != nil {
		return nil, err
	}
	program, err := readStatic(path)
	if errors.Is(err, errDynamic) {
		return nil, fmt.Errorf("%w: build it with `CGO_ENABLED=0 go build ./cmd/ingot-agent`", err)
	} else if err != nil {
		return nil, err
	}
	// Any other program as init would only show as a machine that never calls back.
	if info, err := buildinfo.ReadFile(path); err != nil || !strings.HasSuffix(info.Path, "/"+agentName) {
		return nil, fmt.Errorf("%s is not ingot-agent", path)
	}
	return program, nil
}

var errDynamic = errors.New("is not statically linked, and the ramdisk has no shared libraries")

// readStatic returns a static x86-64 program without its debugging sections.
func readStatic(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || f.Machine != elf.EM_X86_64 || f.Class != elf.ELFCLASS64 {
		return nil, fmt.Errorf("%s is not a Linux program for x86-64", path)
	}
	var end uint64
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			return nil, fmt.Errorf("%s %w", path, errDynamic)
		}
		end = max(end, p.Off+p.Filesz)
	}
	if end < 64 || end > uint64(len(data)) {
		return nil, fmt.Errorf("%s is cut short", path)
	}
	// The kernel loads only the segments. Forget the section table: its offset, count and names.
	clear(data[0x28:0x30])
	clear(data[0x3c:0x40])
	return data[:end], nil
}

// busybox returns the program of Debian's busybox-static and its applets. The
// installed busybox may be another package's, so it is not used.
func busybox(ctx context.Context, c *cache, o Options) (program []byte, applets []string, err error) {
	dir, err := c.entry("busybox", func(dir string) error {
		deb, err := download(ctx, c, o, "busybox-static")
		if err == nil {
			_, err = run(ctx, "", "dpkg-deb", "-x", deb, dir)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(dir, "usr/bin/busybox")
	if !exists(path) {
		path = filepath.Join(dir, "bin/busybox")
	}
	if program, err = readStatic(path); err != nil {
		return nil, nil, err
	}
	list, err := run(ctx, "", path, "--list")
	return program, strings.Fields(list), err
}
