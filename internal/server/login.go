package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"

	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/sys/atomicfile"
)

// The files of a generated login, in the data folder.
const (
	usersFile  = "htpasswd"
	cloudsFile = "clouds.yaml"
)

// generatedCloud is a clouds.yaml with the one entry that the command line looks for.
type generatedCloud struct {
	Clouds struct {
		Ingot struct {
			AuthType string `yaml:"auth_type"`
			Endpoint string `yaml:"endpoint"`
			CACert   string `yaml:"cacert,omitempty"`
			Auth     struct {
				Username string `yaml:"username"`
				Password string `yaml:"password"`
			} `yaml:"auth"`
		} `yaml:"ingot"`
	} `yaml:"clouds"`
}

func generatesLogin(c *config.Config) bool {
	return c.Ingot.GenerateLogin && c.Default.AuthStrategy == ""
}

// useGeneratedLogin turns on http_basic with the data folder's own users, and makes the first if there are none.
func useGeneratedLogin(c *config.Config, log *slog.Logger) error {
	users, clouds := filepath.Join(c.Default.StatePath, usersFile), filepath.Join(c.Default.StatePath, cloudsFile)
	c.Default.AuthStrategy, c.Default.BasicAuthUserFile = "http_basic", users
	if _, err := os.Stat(users); !errors.Is(err, fs.ErrNotExist) {
		return followAddress(clouds, c.API)
	}
	var file generatedCloud
	entry := &file.Clouds.Ingot
	entry.AuthType, entry.Auth.Username, entry.Auth.Password = "http_basic", "admin", rand.Text()
	hash, err := bcrypt.GenerateFromPassword([]byte(entry.Auth.Password), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Default.StatePath, 0o700); err != nil {
		return err
	}
	// The password is saved first, so that a crash cannot leave a user whose password is lost.
	if err := file.save(clouds, c.API); err != nil {
		return err
	}
	log.Info("generated a login", "user", entry.Auth.Username, "file", clouds)
	return atomicfile.WriteFile(users, fmt.Appendf(nil, "%s:%s\n", entry.Auth.Username, hash))
}

// followAddress keeps the saved login pointed at the API. An admin may have removed the file.
func followAddress(path string, api config.API) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var file generatedCloud
	if yaml.Unmarshal(data, &file) != nil {
		// The library's error could quote the password.
		return fmt.Errorf("%s is not in the format of clouds.yaml; correct or remove it", path)
	}
	if file.Clouds.Ingot.Endpoint == ownURL(api) {
		return nil
	}
	return file.save(path, api)
}

func (file generatedCloud) save(path string, api config.API) error {
	file.Clouds.Ingot.Endpoint = ownURL(api)
	data, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data)
}

// ownURL is where a client on this host reaches the API.
func ownURL(api config.API) string {
	host := api.HostIP
	if address, err := netip.ParseAddr(host); host == "" || (err == nil && address.IsUnspecified()) {
		host = "127.0.0.1"
	}
	address := net.JoinHostPort(host, strconv.Itoa(api.Port))
	if api.EnableTLS {
		// A certificate is made out to the public name.
		return cmp.Or(api.PublicEndpoint, "https://"+address)
	}
	return "http://" + address
}
