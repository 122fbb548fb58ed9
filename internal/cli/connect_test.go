package cli

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func isolate(t *testing.T, clouds, secure string) {
	t.Helper()
	for _, name := range []string{"INGOT_URL", "OS_ENDPOINT", "OS_CLOUD", "OS_CACERT", "OS_AUTH_TYPE"} {
		t.Setenv(name, "")
	}
	t.Setenv("OS_CLIENT_CONFIG_FILE", writeFile(t, clouds))
	t.Setenv("OS_CLIENT_SECURE_FILE", writeFile(t, secure))
}

func TestWhichServerWins(t *testing.T) {
	isolate(t, "clouds: {a: {endpoint: a}, b: {auth: {endpoint: b}}}", "")
	a := &app{}
	for _, c := range []struct {
		add  func()
		want string
	}{
		{func() {}, "http://127.0.0.1:6385"},
		{func() { t.Setenv("OS_CLOUD", "a") }, "a"},
		{func() { t.Setenv("OS_ENDPOINT", "os") }, "os"},
		{func() { t.Setenv("INGOT_URL", "ingot") }, "ingot"},
		{func() { a.cloud = "b" }, "b"},
		{func() { a.cloud, a.url = "", "flag" }, "flag"},
	} {
		c.add()
		if got, err := a.findServer(); err != nil || got.endpoint() != c.want {
			t.Errorf("got %q, %v; want %q", got.endpoint(), err, c.want)
		}
	}
}

func TestCloudWithTLSAndALogin(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"login":"%s %s %s"}`, r.URL.Path, user, password)
	}))
	defer server.Close()
	ca := writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	isolate(t, fmt.Sprintf(`clouds:
  lab: {auth_type: http_basic, baremetal_endpoint_override: "%s/v1/", cacert: "%s", auth: {username: me}}`, server.URL, ca),
		`clouds: {lab: {auth: {password: "p@ss/:"}}}`)
	if r := execute(t, New(), "", "--os-cloud", "lab", "node", "show", "n"); r.stdout != "login  /v1/nodes/n me p@ss/:\n" {
		t.Errorf("got %+v", r)
	}
}

func TestBadClouds(t *testing.T) {
	for clouds, want := range map[string]string{
		"clouds: {other: {}}":                                     `cloud named "lab"`,
		"clouds: {lab: {auth_type: v3totp}}":                      `"v3totp" is not supported`,
		"clouds: {lab: {auth_type: none}}":                        "neither baremetal_endpoint_override nor endpoint",
		"clouds: {lab: {auth_type: v3password}}":                  "auth_url is missing",
		"clouds: {lab: {auth: {auth_url: a, password: hunter2}}}": "auth_url must be an http or https URL",
		"clouds:\n  lab:\n    auth: hunter2":                      "line 3",
	} {
		isolate(t, clouds, "")
		if _, err := (&app{cloud: "lab"}).connect(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", clouds, err)
		}
	}
}

func FuzzCloud(f *testing.F) {
	f.Add([]byte("clouds: {lab: {endpoint: a, verify: false}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var c cloud
		if found, err := c.decode("lab", data); err == nil && !found && c != (cloud{}) {
			t.Fatalf("took settings from another entry: %+v", c)
		}
	})
}

func TestTheLocalServersLoginGoesOnlyToThatServer(t *testing.T) {
	isolate(t, "", "")
	usual := localLoginFile
	t.Cleanup(func() { localLoginFile = usual })
	localLoginFile = writeFile(t, "clouds: {ingot: {auth_type: http_basic, endpoint: 'http://127.0.0.1:7', auth: {username: admin, password: made}}}")
	got, err := (&app{}).findServer()
	if err != nil || got.endpoint() != "http://127.0.0.1:7" || got.login().Password != "made" {
		t.Errorf("got %+v, %v", got, err)
	}
	got, err = (&app{url: "http://127.0.0.1:8"}).findServer()
	if err != nil || got.login().Password != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}
