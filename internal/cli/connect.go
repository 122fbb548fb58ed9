package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/client"
)

const defaultURL = "http://127.0.0.1:6385"

// A cloud says how to reach a server, in the terms of clouds.yaml.
type cloud struct {
	Override string `yaml:"baremetal_endpoint_override"`
	AuthType string `yaml:"auth_type"`
	CACert   string `yaml:"cacert"`
	Verify   *bool  `yaml:"verify"`
	// OpenStack's clients take these both under auth and beside it.
	Auth  login `yaml:"auth"`
	Outer login `yaml:",inline"`
}

type login struct {
	Endpoint string `yaml:"endpoint"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

func (a *app) connect() (*client.Client, error) {
	c, err := a.findServer()
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(c.endpoint())
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" ||
		address.RawQuery != "" || address.Fragment != "" {
		return nil, usagef("the server's URL must look like %s", defaultURL)
	}
	if c.AuthType == "http_basic" && address.User == nil {
		address.User = url.UserPassword(cmp.Or(c.Auth.Username, c.Outer.Username), cmp.Or(c.Auth.Password, c.Outer.Password))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxWaits
	if transport.TLSClientConfig, err = c.tlsConfig(); err != nil {
		return nil, err
	}
	api := client.New(address.String())
	api.HTTP.Transport = transport
	return api, nil
}

// findServer prefers flags to the environment.
func (a *app) findServer() (cloud, error) {
	direct := cloud{Override: cmp.Or(a.url, os.Getenv("INGOT_URL")), CACert: os.Getenv("OS_CACERT")}
	switch {
	case a.cloud != "":
		return loadCloud(a.cloud)
	case direct.Override != "":
	case os.Getenv("OS_ENDPOINT") != "":
		// This login belongs to this endpoint, and is sent to no other.
		direct.Override, direct.AuthType = os.Getenv("OS_ENDPOINT"), os.Getenv("OS_AUTH_TYPE")
		direct.Auth = login{Username: os.Getenv("OS_USERNAME"), Password: os.Getenv("OS_PASSWORD")}
	case os.Getenv("OS_CLOUD") != "":
		return loadCloud(os.Getenv("OS_CLOUD"))
	default:
		direct.Override = defaultURL
	}
	return direct, nil
}

func (c cloud) endpoint() string { return cmp.Or(c.Override, c.Auth.Endpoint, c.Outer.Endpoint) }

func (c cloud) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: c.Verify != nil && !*c.Verify}
	if c.CACert == "" {
		return config, nil
	}
	pem, err := readFile(c.CACert, maxDocument)
	if err != nil {
		return nil, fmt.Errorf("the certificate authority: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", c.CACert)
	}
	return config, nil
}

// loadCloud reads an entry of clouds.yaml, and what secure.yaml adds to it.
func loadCloud(name string) (cloud, error) {
	var c cloud
	found, err := c.merge(name, searchPath("OS_CLIENT_CONFIG_FILE", "clouds.yaml"))
	if err != nil {
		return c, err
	}
	if !found {
		return c, fmt.Errorf("found no clouds.yaml with a cloud named %q", name)
	}
	if _, err := c.merge(name, searchPath("OS_CLIENT_SECURE_FILE", "secure.yaml")); err != nil {
		return c, err
	}
	if c.AuthType != "" && c.AuthType != "none" && c.AuthType != "http_basic" {
		return c, fmt.Errorf("cloud %q has auth_type %q; only none and http_basic are supported", name, c.AuthType)
	}
	if c.endpoint() == "" {
		return c, fmt.Errorf("cloud %q has neither baremetal_endpoint_override nor endpoint; Keystone's catalog is not supported", name)
	}
	return c, nil
}

func searchPath(variable, file string) []string {
	if path := os.Getenv(variable); path != "" {
		return []string{path}
	}
	paths := []string{file}
	if dir, err := os.UserConfigDir(); err == nil {
		paths = append(paths, filepath.Join(dir, "openstack", file))
	}
	return append(paths, filepath.Join("/etc/openstack", file))
}

// merge adds the named entry of the first of the files that exists.
func (c *cloud) merge(name string, paths []string) (found bool, err error) {
	for _, path := range paths {
		data, err := readFile(path, maxDocument)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return false, err
		}
		if found, err = c.decode(name, data); err != nil {
			return false, fmt.Errorf("%s: %w", path, err)
		}
		return found, nil
	}
	return false, nil
}

func (c *cloud) decode(name string, data []byte) (found bool, err error) {
	if data, err = cleanText(data); err != nil {
		return false, err
	}
	var file struct {
		Clouds map[string]yaml.Node `yaml:"clouds"`
	}
	if err := yaml.Unmarshal(data, &file); err != nil {
		return false, yamlError(err)
	}
	entry, found := file.Clouds[name]
	if !found {
		return false, nil
	}
	if err := entry.Decode(c); err != nil {
		return false, yamlError(err)
	}
	return true, nil
}
