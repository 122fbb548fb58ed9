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
	"runtime"
	"strings"
)

const agentName = "ingot-agent"

func findAgent(path string, arch architecture) (string, error) {
	if path != "" {
		return path, nil
	}
	name := agentName
	if arch.name != runtime.GOARCH {
		name += "-" + arch.name
	}
	if self, err := os.Executable(); err == nil {
		if beside := filepath.Join(filepath.Dir(self), name); exists(beside) {
			return beside, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither beside this program nor on PATH: build it with `CGO_ENABLED=0 GOARCH=%s go build -o %[1]s ./cmd/ingot-agent`, or name it with --agent", name, arch.name)
	}
	return path, nil
}

// readAgent also reports whether the agent needs this machine's C library, as
// one from a plain `go install` does.
func readAgent(path string, arch architecture) (program []byte, dynamic bool, err error) {
	if path, err = findAgent(path, arch); err != nil {
		return nil, false, err
	}
	program, err = readStatic(path, arch)
	if dynamic = errors.Is(err, errDynamic); dynamic {
		program, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, false, err
	}
	// Any other program as init would only show as a machine that never calls back.
	if info, err := buildinfo.ReadFile(path); err != nil || !strings.HasSuffix(info.Path, "/"+agentName) {
		return nil, false, fmt.Errorf("%s is not ingot-agent", path)
	}
	return program, dynamic, nil
}

var errDynamic = errors.New("is not statically linked")

// readStatic returns a static program without its debugging sections.
func readStatic(path string, arch architecture) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || f.Machine != arch.machine || f.Class != elf.ELFCLASS64 {
		return nil, fmt.Errorf("%s is not a Linux program for %s", path, arch.name)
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
func busybox(ctx context.Context, s source) (program []byte, applets []string, err error) {
	path, err := unpackBusybox(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	if program, err = readStatic(path, s.arch); err != nil {
		return nil, nil, err
	}
	// Debian configures it alike everywhere, so the one that can run here names the applets.
	if s.arch, err = findArchitecture(runtime.GOARCH); err != nil {
		return nil, nil, err
	}
	if path, err = unpackBusybox(ctx, s); err != nil {
		return nil, nil, err
	}
	list, err := run(ctx, "", path, "--list")
	return program, strings.Fields(list), err
}

func unpackBusybox(ctx context.Context, s source) (string, error) {
	dir, err := s.unpack(ctx, "busybox-static")
	path, _ := systemRoot(dir).find("busybox", "usr/bin", "bin")
	return path, err
}
