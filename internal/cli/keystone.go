package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack"
)

// usesKeystone follows OpenStack's clients, which take a password login for granted.
func (c cloud) usesKeystone() bool {
	return c.AuthType != "none" && c.AuthType != "http_basic" && (c.AuthType != "" || c.login().URL != "")
}

// cloudOfEnvironment reads the variables of an openrc file.
func cloudOfEnvironment() cloud {
	get := func(name string) string { return os.Getenv("OS_" + name) }
	return cloud{
		AuthType: get("AUTH_TYPE"), CACert: get("CACERT"), Region: get("REGION_NAME"), Interface: get("INTERFACE"),
		Auth: login{
			URL: get("AUTH_URL"), Username: get("USERNAME"), UserID: get("USER_ID"), Password: get("PASSWORD"),
			UserDomainName: get("USER_DOMAIN_NAME"), UserDomainID: get("USER_DOMAIN_ID"), ProjectName: get("PROJECT_NAME"), ProjectID: get("PROJECT_ID"),
			ProjectDomainName: get("PROJECT_DOMAIN_NAME"), ProjectDomainID: get("PROJECT_DOMAIN_ID"), SystemScope: get("SYSTEM_SCOPE"),
			CredentialID: get("APPLICATION_CREDENTIAL_ID"), CredentialSecret: get("APPLICATION_CREDENTIAL_SECRET"),
		},
	}
}

// logIn returns the session and the server's URL, which the catalogue may name.
func (c cloud) logIn(ctx context.Context) (*openstack.Session, string, error) {
	if c.AuthType != "" && c.AuthType != "password" && c.AuthType != "v3password" && c.AuthType != "v3applicationcredential" {
		return nil, "", fmt.Errorf("the auth_type %q is not supported; use none, http_basic, password or v3applicationcredential", c.AuthType)
	}
	l := c.login()
	session, err := openstack.NewSession(openstack.Kind{Name: "Ingot", Type: "baremetal", Version: "v1"}, config.Service{
		Endpoint: c.endpoint(), Region: c.Region, Interfaces: []string{cmp.Or(c.Interface, "public")}, Timeout: 30 * time.Second,
		Login: config.Login{
			AuthType: c.AuthType, AuthURL: l.URL, Username: l.Username, UserID: l.UserID, Password: l.Password,
			UserDomainName: l.UserDomainName, UserDomainID: l.UserDomainID, ProjectName: l.ProjectName, ProjectID: l.ProjectID,
			ProjectDomainName: l.ProjectDomainName, ProjectDomainID: l.ProjectDomainID, SystemScope: l.SystemScope,
			CredentialID: l.CredentialID, CredentialSecret: l.CredentialSecret, CAFile: c.CACert, Insecure: c.Verify != nil && !*c.Verify,
		},
	})
	if err != nil {
		return nil, "", fmt.Errorf("the login to Keystone: %w", err)
	}
	endpoint, _, err := session.Access(ctx)
	return session, endpoint, err
}

// withToken asks for the token each time, since a wait can outlast one.
type withToken struct {
	*http.Transport
	session *openstack.Session
}

func (t withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	_, token, err := t.session.Access(r.Context())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("X-Auth-Token", token)
	return t.Transport.RoundTrip(r)
}
