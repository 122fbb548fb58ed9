package ramdisk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	// bootRelease is Debian 13, which supplies the kernel, the firmware and the
	// signed loaders on any build machine. Programs come from the machine's own
	// release instead, since they share libraries with those that --tool adds.
	bootRelease = "trixie"

	debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// forBoot returns the source of the packages of bootRelease.
func (s source) forBoot() source {
	s.release = bootRelease
	return s
}

// releaseConfig keeps this machine's sources, pins and exceptions from signature
// checks out of apt's settings. Its proxies and logins still apply.
func releaseConfig(state string) string {
	return fmt.Sprintf(`#clear APT::Default-Release;
Dir::Etc::SourceList "%[1]s/sources.list"; Dir::Etc::SourceParts "-";
Dir::Etc::Preferences "-"; Dir::Etc::PreferencesParts "-";
Acquire::AllowInsecureRepositories "false"; APT::Get::AllowUnauthenticated "false";
`, state)
}

// writeSources points apt at a release on the mirrors that this machine uses.
func writeSources(ctx context.Context, state, release string) error {
	targets, err := run(ctx, "", "apt-get", "indextargets", "--format", "$(LABEL)|$(REPO_URI)", "Origin: Debian")
	if err != nil {
		return err
	}
	sources, err := sourcesFor(release, targets)
	if err != nil {
		return err
	}
	// A mirror's URL may hold a login.
	return os.WriteFile(filepath.Join(state, "sources.list"), []byte(sources), 0o600)
}

// sourcesFor takes lines of the form LABEL|URL, and uses the first mirror of
// Debian's main archive and of its security archive.
func sourcesFor(release, targets string) (string, error) {
	mirrors := map[string]string{}
	for line := range strings.Lines(targets) {
		label, url, _ := strings.Cut(strings.TrimSpace(line), "|")
		if mirrors[label] == "" && !strings.HasPrefix(url, "cdrom:") {
			mirrors[label] = url
		}
	}
	if mirrors["Debian"] == "" {
		return "", errors.New("apt knows no mirror of Debian's archive: name one in its sources, and run `apt-get update`")
	}
	const entry = "deb [signed-by=" + debianKeyring + "] %s %s main non-free-firmware\n"
	sources := fmt.Sprintf(entry, mirrors["Debian"], release)
	if security := mirrors["Debian-Security"]; security != "" {
		sources += fmt.Sprintf(entry, security, release+"-security")
	}
	return sources, nil
}

var kernelDependency = regexp.MustCompile(`Depends: (linux-image-\d\S*)`)

// kernel returns the package that linux-image-ARCH depends on.
func (s source) kernel(ctx context.Context) (string, error) {
	meta := "linux-image-" + s.arch.name
	out, err := s.apt(ctx, "", "apt-cache", "depends", meta)
	if err != nil {
		return "", err
	}
	match := kernelDependency.FindStringSubmatch(out)
	if match == nil {
		return "", fmt.Errorf("%s names no kernel: name a package with --kernel-deb", meta)
	}
	return s.download(ctx, match[1])
}
