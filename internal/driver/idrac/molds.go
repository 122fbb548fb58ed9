package idrac

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	interfaceName = "idrac-redfish"
	maxMoldBytes  = 8 << 20
	moldTimeout   = 2 * time.Minute
)

// Molds is the group [molds]: the login, if any, for the web server that keeps configurations.
type Molds struct {
	URL      string `option:"url" doc:"The web server that the login is for, such as https://molds.example. No other gets it."`
	User     string `option:"user" doc:"The user for basic authentication at that server."`
	Password string `option:"password" doc:"That user's password."`
}

// isFor reports whether the login may go to a location. Whoever may run a step
// chooses that, and must not get the login by naming a server of its own.
func (m Molds) isFor(location *url.URL) bool {
	own, err := url.Parse(m.URL)
	return err == nil && own.Scheme == location.Scheme && strings.EqualFold(own.Host, location.Host)
}

// mold is a stored configuration.
type mold struct {
	OEM struct {
		Interface string       `json:"interface"`
		Data      model.Object `json:"data"`
	} `json:"oem"`
}

func (m Molds) load(ctx context.Context, location string) (model.Object, error) {
	text, err := m.request(ctx, http.MethodGet, location, nil)
	if err != nil {
		return "", err
	}
	return parseMold(text)
}

func parseMold(text []byte) (model.Object, error) {
	if err := model.CheckReply(text); err != nil {
		return "", model.Invalid.Errorf("the configuration %w", err)
	}
	var stored mold
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &stored) != nil || stored.OEM.Interface != interfaceName || stored.OEM.Data == "" {
		return "", model.Invalid.Errorf(`the configuration must be JSON of the form {"oem": {"interface": %q, "data": {...}}}`, interfaceName)
	}
	return stored.OEM.Data, nil
}

func (m Molds) save(ctx context.Context, location string, data model.Object) error {
	var stored mold
	stored.OEM.Interface, stored.OEM.Data = interfaceName, data
	text, err := json.MarshalIndent(stored, "", "  ")
	if err == nil {
		_, err = m.request(ctx, http.MethodPut, location, text)
	}
	return err
}

func (m Molds) request(ctx context.Context, method, location string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, moldTimeout)
	defer cancel()
	fail := func(cause error) ([]byte, error) {
		if wrapped, ok := errors.AsType[*url.Error](cause); ok {
			cause = wrapped.Err
		}
		return nil, model.DeviceFailed.Errorf("%s %s: %w", method, model.Shorten(model.Redact(location), 400), cause)
	}
	request, err := http.NewRequestWithContext(ctx, method, location, bytes.NewReader(body))
	if err != nil {
		return fail(err)
	}
	withheld := m.User != "" && !m.isFor(request.URL)
	if m.User != "" && !withheld {
		request.SetBasicAuth(m.User, m.Password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fail(err)
	}
	defer response.Body.Close()
	switch text, err := io.ReadAll(io.LimitReader(response.Body, maxMoldBytes+1)); {
	case err != nil:
		return fail(err)
	case withheld && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		return fail(errors.New("the server wants a login, and the one in [molds] goes only to the server in [molds]url"))
	case response.StatusCode/100 != 2:
		return fail(fmt.Errorf("the server answered with status %d", response.StatusCode))
	case response.Request.Method != method:
		return fail(errors.New("the server redirected it, and so stored nothing"))
	case len(text) > maxMoldBytes:
		return fail(fmt.Errorf("it is larger than %d MiB", maxMoldBytes>>20))
	default:
		return text, nil
	}
}

// ownAddress starts the names of the settings that would give every iDRAC that
// imports them the address of the one that exported them.
var ownAddress = []string{"IPv4Static", "IPv6Static", "IPv4.1#Enable", "IPv4.1#DHCPEnable", "IPv6.1#Enable", "IPv6.1#AutoConfig"}

// withoutAddress takes those settings out of an exported configuration.
func withoutAddress(exported []byte) (model.Object, error) {
	malformed := model.DeviceFailed.Errorf("the iDRAC's export is not a system configuration")
	var whole model.Object
	var components []model.Object
	if json.Unmarshal(exported, &whole) != nil || json.Unmarshal(whole.Object("SystemConfiguration").Raw("Components"), &components) != nil {
		return "", malformed
	}
	for i, component := range components {
		if !strings.HasPrefix(component.Text("FQDD"), "iDRAC.") || !component.Has("Attributes") {
			continue
		}
		var attributes []model.Object
		if json.Unmarshal(component.Raw("Attributes"), &attributes) != nil {
			return "", malformed
		}
		components[i] = component.With("Attributes", slices.DeleteFunc(attributes, func(a model.Object) bool {
			return slices.ContainsFunc(ownAddress, func(prefix string) bool { return strings.HasPrefix(a.Text("Name"), prefix) })
		}))
	}
	return whole.With("SystemConfiguration", whole.Object("SystemConfiguration").With("Components", components)), nil
}
