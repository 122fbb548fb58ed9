package ramdisk

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// systemRoot is a folder laid out as a Debian system: "/" or unpacked packages.
type systemRoot string

// find returns the first file of that name in the folders, following links
// as they would be followed inside the root.
func (r systemRoot) find(name string, dirs ...string) (string, bool) {
	const maxLinks = 16
	for _, dir := range dirs {
		at := path.Join("/", dir, name)
		for range maxLinks {
			full := filepath.Join(string(r), at)
			target, err := os.Readlink(full)
			if err != nil {
				if info, err := os.Stat(full); err == nil && info.Mode().IsRegular() {
					return full, true
				}
				break
			}
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(at), target)
			}
			at = target
		}
	}
	return "", false
}

const mkfs = "usr/bin/mkfs.ext4"

// addStandardTools adds what the agent's own steps run, unless the operator gave another.
func (a *additions) addStandardTools(ctx context.Context) error {
	if _, given := a.files[mkfs]; given {
		return nil
	}
	return a.addTool(ctx, "e2fsprogs:"+path.Base(mkfs))
}

// addTool takes NAME or PATH from this machine, or PACKAGE:NAME from Debian.
func (a *additions) addTool(ctx context.Context, spec string) error {
	root, name := systemRoot("/"), spec
	if strings.Contains(spec, "/") {
		return a.addProgram(root, spec, "usr/bin/"+filepath.Base(spec))
	}
	dirs := append(filepath.SplitList(os.Getenv("PATH")), "usr/sbin", "sbin")
	if pkg, program, ok := strings.Cut(spec, ":"); ok {
		dir, err := a.source.installed(ctx, pkg)
		if err != nil {
			return err
		}
		root, name, dirs = systemRoot(dir), program, []string{"usr/sbin", "usr/bin", "sbin", "bin"}
	}
	file, ok := root.find(name, dirs...)
	if !ok {
		return fmt.Errorf("there is no program %q; PACKAGE:PROGRAM takes one from a Debian package", name)
	}
	return a.addProgram(root, file, "usr/bin/"+name)
}

// addProgram adds a script, or a program with the shared libraries that it
// names. It never runs the program, as ldd may.
func (a *additions) addProgram(root systemRoot, file, target string) error {
	data, err := a.read(file)
	if err != nil {
		return err
	}
	if line, isScript := bytes.CutPrefix(data, []byte("#!")); isScript {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		words := strings.Fields(string(line))
		if len(words) == 0 || bytes.HasSuffix(line, []byte("\r")) {
			return errors.New("its first line must name an interpreter, and end without a carriage return")
		}
		a.interpreters[words[0]] = file
		return a.put(target, data, 0o755)
	}
	if err := a.put(target, data, 0o755); err != nil {
		return err
	}
	return a.addLibraries(root, file, data)
}

func (a *additions) addLibraries(root systemRoot, file string, data []byte) error {
	arch := a.source.arch
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || f.Machine != arch.machine {
		return fmt.Errorf("%s is neither a script nor a Linux program for %s", file, arch.name)
	}
	needed, err := f.ImportedLibraries()
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	// targets maps a file in the ramdisk to the name to look for.
	targets := map[string]string{}
	for _, name := range needed {
		targets[path.Join(arch.libraryDir(), path.Base(name))] = path.Base(name)
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			linker, _ := io.ReadAll(p.Open())
			name := strings.Trim(string(linker), "/\x00")
			targets[name] = path.Base(name)
		}
	}
	dirs := slices.Concat(runPaths(f, root, file), []string{arch.libraryDir(), strings.TrimPrefix(arch.libraryDir(), "usr/"), "usr/local/lib", "usr/lib", "lib", "lib64"})
	for target, name := range targets {
		if _, have := a.files[target]; have {
			continue
		}
		found, ok := root.find(name, dirs...)
		if !ok {
			return fmt.Errorf("%s needs the library %s, which was not found", file, name)
		}
		library, err := a.read(found)
		if err == nil {
			err = a.put(target, library, 0o755)
		}
		if err == nil {
			err = a.addLibraries(root, found, library)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runPaths are the folders, inside the root, in which a program keeps libraries of its own.
func runPaths(f *elf.File, root systemRoot, file string) (dirs []string) {
	origin, _ := filepath.Abs(filepath.Dir(file))
	origin = strings.TrimPrefix(origin, string(root))
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := f.DynString(tag)
		for _, list := range lists {
			dirs = append(dirs, strings.Split(strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(list), ":")...)
		}
	}
	return dirs
}
