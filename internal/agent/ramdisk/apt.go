package ramdisk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// listAge is how long private package lists are used before they are fetched again.
const listAge = 24 * time.Hour

// source fetches Debian packages of one architecture into the cache.
type source struct {
	cache   *cache
	arch    architecture
	options Options
	// release is a Debian release, or "" for that of this machine.
	release string
}

// hasOwnLists is false if this machine's package lists serve.
func (s source) hasOwnLists() bool { return s.release != "" || s.arch.name != runtime.GOARCH }

// key names a cache entry.
func (s source) key(name string) string {
	return strings.TrimSuffix(name+"-"+s.arch.name+"-"+s.release, "-")
}

// apt runs one of apt's programs as on a machine of the target architecture
// with nothing installed. Nothing of this machine's dpkg or apt is changed.
func (s source) apt(ctx context.Context, dir, tool string, args ...string) (string, error) {
	state := filepath.Join(s.cache.dir, s.key("apt"))
	config := filepath.Join(state, "apt.conf")
	text := fmt.Sprintf(`#clear APT::Update;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Architecture %[2]q; APT::Architectures { %[2]q; };
Dir::State::status "%[1]s/status"; Dir::State::extended_states "%[1]s/extended_states";
Dir::Cache "%[1]s"; Dir::Cache::pkgcache "pkgcache.bin"; Dir::Cache::srcpkgcache "srcpkgcache.bin";
Debug::NoLocking "true"; Acquire::Languages "none"; APT::Install-Recommends "false";
`, state, s.arch.name)
	if s.hasOwnLists() {
		text += fmt.Sprintf("Dir::State::Lists \"%s/lists\";\n", state)
	}
	if s.release != "" {
		text += releaseConfig(state)
	}
	if err := errors.Join(os.MkdirAll(state+"/lists/partial", 0o755), os.MkdirAll(state+"/archives/partial", 0o755),
		os.WriteFile(config, []byte(text), 0o600)); err != nil {
		return "", err
	}
	// A newer file would make apt read all its lists again.
	if !exists(state + "/status") {
		if err := os.WriteFile(state+"/status", nil, 0o600); err != nil {
			return "", err
		}
	}
	if s.hasOwnLists() {
		if err := s.refreshLists(ctx, state, config); err != nil {
			return "", err
		}
	}
	return run(ctx, dir, tool, append([]string{"-c", config}, args...)...)
}

// refreshLists fetches lists that are missing or old. If the mirror cannot be
// reached, an old list still names the cached packages.
func (s source) refreshLists(ctx context.Context, state, config string) error {
	stamp := filepath.Join(state, "updated")
	last, err := os.Stat(stamp)
	haveLists := err == nil
	if haveLists && time.Since(last.ModTime()) < listAge {
		return nil
	}
	what := strings.TrimSpace(s.release + " " + s.arch.name)
	s.options.report("Fetching the list of Debian's %s packages", what)
	if err := s.fetchLists(ctx, state, config); err != nil {
		if !haveLists {
			return fmt.Errorf("apt's mirror must have Debian's %s packages: %w", what, err)
		}
		s.options.report("Keeping the old list for another day: %v", err)
	}
	return os.WriteFile(stamp, []byte("apt-get update\n"), 0o600)
}

func (s source) fetchLists(ctx context.Context, state, config string) error {
	if s.release != "" {
		if err := writeSources(ctx, state, s.release); err != nil {
			return err
		}
	}
	_, err := run(ctx, "", "apt-get", "-c", config, "--error-on=any", "update")
	return err
}

// download returns the cached file of a package's newest version, fetching it once.
func (s source) download(ctx context.Context, name string) (string, error) {
	// In a folder that holds the file already, apt would print nothing.
	listing, err := s.apt(ctx, s.cache.dir, "apt-get", "download", "--print-uris", name)
	if err != nil {
		return "", err
	}
	fields := strings.Fields(listing) // URL, file, size and digest
	if len(fields) < 2 {
		return "", fmt.Errorf("apt cannot download %s: run `apt-get update`", name)
	}
	deb := fields[1]
	dir, err := s.cache.entry("deb-"+strings.TrimSuffix(deb, ".deb"), func(dir string) error {
		s.options.report("Downloading %s", name)
		_, err := s.apt(ctx, dir, "apt-get", "download", name)
		return err
	})
	return filepath.Join(dir, deb), err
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

// unpack returns a folder of the cache that holds one package, unpacked.
func (s source) unpack(ctx context.Context, name string) (string, error) {
	if !packageName.MatchString(name) {
		return "", fmt.Errorf("%q is not the name of a Debian package", name)
	}
	deb, err := s.download(ctx, name)
	if err != nil {
		return "", err
	}
	return s.cache.entry("files-"+strings.TrimSuffix(filepath.Base(deb), ".deb"), func(dir string) error {
		_, err := run(ctx, "", "dpkg-deb", "-x", deb, dir)
		return err
	})
}
