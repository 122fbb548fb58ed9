package access

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

const clientSecret = "canary-client"

// A provider is Debian's Glewlwyd, behind a proxy through which a test can meddle with the exchange of a code.
type provider struct {
	t      *testing.T
	url    string
	admin  *http.Client
	meddle atomic.Pointer[meddler]
}

// A meddler's functions run before and after the provider issues an ID token.
type meddler struct {
	before func(*http.Request)
	after  func()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBrowser() *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// visit returns the reply with its body read.
func visit(t *testing.T, browser *http.Client, method, address, body string) (status int, location, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := browser.Do(request)
	check(t, err)
	defer reply.Body.Close()
	data, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, reply.Header.Get("Location"), string(data)
}

func startProvider(t *testing.T) *provider {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: porttest.Free(t)}
	p := &provider{t: t, admin: newBrowser()}
	p.meddle.Store(&meddler{})
	front := httptest.NewServer(p.proxy(&url.URL{Scheme: "http", Host: address.String()}))
	t.Cleanup(front.Close)
	p.url = front.URL

	dir := t.TempDir()
	check(t, exec.Command("sqlite3", filepath.Join(dir, "db"), "pragma synchronous=off", ".read /usr/share/dbconfig-common/data/glewlwyd/install/sqlite3").Run())
	check(t, os.WriteFile(filepath.Join(dir, "conf"), fmt.Appendf(nil, `port=%d
bind_address="127.0.0.1"
external_url=%q
login_url="login.html"
api_prefix="api"
log_mode="console"
log_level="WARNING"
cookie_secure=0
user_module_path="%[3]s/user"
client_module_path="%[3]s/client"
user_auth_scheme_module_path="%[3]s/scheme"
plugin_module_path="%[3]s/plugin"
hash_algorithm="SHA512"
database={type="sqlite3"; path="%[4]s/db";};
`, address.Port, p.url, "/usr/lib/glewlwyd", dir), 0o600))
	server := exec.CommandContext(t.Context(), "glewlwyd", "--config-file", filepath.Join(dir, "conf"))
	server.Stdout, server.Stderr = t.Output(), t.Output()
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for range 1000 {
		if status, _, _ := visit(t, p.admin, "GET", p.url+"/config", ""); status == http.StatusOK {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	p.ask(p.admin, "POST", "auth/", `{"username": "admin", "password": "password"}`)
	p.ask(p.admin, "PUT", "mod/user/database", `{"display_name": "users", "order_rank": 0, "readonly": false, "parameters":
		{"use-glewlwyd-connection": true, "pbkdf2-iterations": 10, "data-format": {"groups": {"multiple": true, "read": true, "write": true}}}}`)
	p.ask(p.admin, "PUT", "mod/user/database/reset", "")
	p.ask(p.admin, "POST", "mod/plugin/", p.settings(time.Hour))
	return p
}

func (p *provider) proxy(to *url.URL) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			if m := p.meddle.Load(); m.before != nil && strings.HasSuffix(r.In.URL.Path, "/token") {
				m.before(r.Out)
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			if m := p.meddle.Load(); m.after != nil && strings.HasSuffix(reply.Request.URL.Path, "/token") {
				m.after()
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

func (p *provider) ask(browser *http.Client, method, path, body string) {
	p.t.Helper()
	if status, _, text := visit(p.t, browser, method, p.url+"/api/"+path, body); status != http.StatusOK {
		p.t.Fatalf("Glewlwyd answered %s %s with %d %s", method, path, status, text)
	}
}

func (p *provider) issuer() string { return p.url + "/api/oidc" }

// settings have a new key each time.
func (p *provider) settings(tokenLife time.Duration) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(p.t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	check(p.t, err)
	return fmt.Sprintf(`{"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": {
		"iss": %q, "jwt-type": "rsa", "jwt-key-size": "256", "key": %q, "cert": %q, "jwks-show": true,
		"access-token-duration": %.0f, "refresh-token-duration": 3600, "code-duration": 600, "refresh-token-rolling": true,
		"allow-non-oidc": false, "auth-type-code-enabled": true, "auth-type-token-enabled": false, "auth-type-id-token-enabled": true,
		"auth-type-none-enabled": false, "auth-type-password-enabled": false, "auth-type-client-enabled": false, "auth-type-refresh-enabled": true,
		"pkce-allowed": true, "pkce-required": true, "name-claim": "mandatory", "allowed-scope": ["openid"],
		"claims": [{"name": "groups", "user-property": "groups", "type": "string", "mandatory": true, "on-demand": false, "scope": []}]}}`,
		p.issuer(), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), tokenLife.Seconds())
}

func (p *provider) rotateKey(tokenLife time.Duration) {
	p.ask(p.admin, "PUT", "mod/plugin/oidc", p.settings(tokenLife))
	p.ask(p.admin, "PUT", "mod/plugin/oidc/reset", "")
}

func (p *provider) addClient(name, callback string) {
	p.ask(p.admin, "POST", "client/", fmt.Sprintf(`{"client_id": %q, "confidential": true, "client_secret": %q, "redirect_uri": [%q], "enabled": true,
		"authorization_type": ["code"], "token_endpoint_auth_method": ["client_secret_basic"], "scope": ["openid"]}`, name, clientSecret, callback))
}

// addUser returns a browser in which they are signed in at the provider.
func (p *provider) addUser(name string, groups ...string) *http.Client {
	p.ask(p.admin, "POST", "user/", string(model.NewObject(struct {
		Login    string   `json:"username"`
		Name     string   `json:"name"`
		Password string   `json:"password"`
		Scope    []string `json:"scope"`
		Groups   []string `json:"groups"`
	}{name, name, password, []string{"openid", "g_profile"}, groups})))
	browser := newBrowser()
	p.ask(browser, "POST", "auth/", fmt.Sprintf(`{"username": %q, "password": %q}`, name, password))
	return browser
}

// authorize takes the address to which Ingot sent the browser, and returns the one that leads back.
func (p *provider) authorize(browser *http.Client, address, client string) string {
	p.t.Helper()
	p.ask(browser, "PUT", "auth/grant/"+client, `{"scope": "openid"}`)
	status, back, text := visit(p.t, browser, "GET", strings.Replace(address, "client_id=ingot", "client_id="+client, 1)+"&g_continue", "")
	if !strings.Contains(back, "code=") {
		p.t.Fatalf("Glewlwyd gave no code: %d %s %s", status, back, text)
	}
	return back
}
