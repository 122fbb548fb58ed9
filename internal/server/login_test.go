package server_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/server/servertest"
)

func get(t *testing.T, url, password string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
	if password != "" {
		request.SetBasicAuth("admin", password)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(data)
}

func TestThePackagedSettingsAskForAGeneratedLogin(t *testing.T) {
	packaged, err := os.ReadFile("../../packaging/ingot.conf")
	must(t, err)
	dir := t.TempDir()
	// start returns the password that the server then accepts.
	start := func() string {
		s := servertest.Start(t, servertest.Options{Conf: string(packaged), Dir: dir})
		defer s.Stop()
		if status, _ := get(t, s.URL+"/v1/nodes", ""); status != http.StatusUnauthorized {
			t.Fatalf("a caller with no login got %d", status)
		}
		path := filepath.Join(dir, "clouds.yaml")
		info, err := os.Stat(path)
		must(t, err)
		saved, err := os.ReadFile(path)
		must(t, err)
		password := string(regexp.MustCompile(`password: "?(\w{26,})`).FindSubmatch(saved)[1])
		if status, _ := get(t, s.URL+"/v1/nodes", password); status != http.StatusOK || info.Mode().Perm() != 0o600 {
			t.Fatalf("the saved login got %d, and its file has the mode %v", status, info.Mode())
		}
		return password
	}
	first := start()
	if start() != first {
		t.Error("a restart changed the password")
	}
	must(t, os.Remove(filepath.Join(dir, "htpasswd")))
	if start() == first {
		t.Error("the password was not made anew")
	}
}

func TestOnlyEnabledInterfacesAreOnOffer(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Conf: "[DEFAULT]\nenabled_deploy_interfaces = direct\nenabled_vendor_interfaces = no-vendor\nenabled_power_interfaces = redfish"})
	_, body := get(t, s.URL+"/v1/drivers/redfish", "")
	for _, want := range []string{`"enabled_deploy_interfaces":["direct"]`, `"enabled_vendor_interfaces":["no-vendor"]`} {
		if !strings.Contains(body, want) {
			t.Errorf("no %s in %s", want, body)
		}
	}
	if status, _ := get(t, s.URL+"/v1/drivers/ipmi", ""); status != http.StatusNotFound {
		t.Errorf("a type with no enabled power interface got %d", status)
	}
}
