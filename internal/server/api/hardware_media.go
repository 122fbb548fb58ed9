package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const maxMediaURL = 4096

func (a *API) listMedia(c *call, n *model.Node) error {
	slots, err := a.Fleet.Hardware.Media(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	type slot struct {
		Types    []string      `json:"media_types"`
		Inserted bool          `json:"inserted"`
		Image    wire.Optional `json:"image"`
	}
	shown := []slot{}
	for _, s := range slots {
		shown = append(shown, slot{append([]string{}, s.Types...), s.Inserted, wire.Optional(model.Redact(s.Image))})
	}
	return c.ok(shown)
}

type attachMediaBody struct {
	Kind   driver.MediaKind `json:"device_type"`
	URL    string           `json:"image_url"`
	Source string           `json:"image_download_source"`
}

func (a *API) attachMedia(c *call, n *model.Node) error {
	var body attachMediaBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if err := checkMediaKinds(body.Kind); err != nil {
		return err
	}
	if err := checkMediaURL(body.URL); err != nil {
		return err
	}
	if body.Source != "" && body.Source != "http" {
		return model.Unsupported.Errorf("The image_download_source must be http: the BMC fetches the image itself.")
	}
	return c.done(http.StatusNoContent, a.Fleet.Hardware.InsertMedia(c.ctx(), n.UUID, body.Kind, body.URL))
}

type detachMediaBody struct {
	Kinds []driver.MediaKind `json:"device_types"`
}

// detachMedia takes the kinds from the query, as gophercloud sends them, and
// from the body, as openstacksdk does.
func (a *API) detachMedia(c *call, n *model.Node) error {
	var body detachMediaBody
	q := c.query(parameters{"device_types": 0})
	q.Note(c.bodyIfAny(&body))
	for _, kind := range q.List("device_types") {
		body.Kinds = append(body.Kinds, driver.MediaKind(kind))
	}
	if q.Note(checkMediaKinds(body.Kinds...)); q.Err != nil {
		return q.Err
	}
	return c.done(http.StatusNoContent, a.Fleet.Hardware.EjectMedia(c.ctx(), n.UUID, body.Kinds))
}

func checkMediaKinds(kinds ...driver.MediaKind) error {
	for _, kind := range kinds {
		if !slices.Contains(driver.MediaKinds(), kind) {
			return model.Invalid.Errorf("The device type %q is unknown; there are: %s.", model.Shorten(string(kind), 80), model.Join(driver.MediaKinds()))
		}
	}
	return nil
}

// checkMediaURL also refuses the characters that end a URL for model.Redact,
// behind which a secret would slip into an error.
func checkMediaURL(text string) error {
	schemes := []string{"http", "https", "nfs", "cifs", "smb"}
	u, err := url.Parse(text)
	switch {
	case len(text) > maxMediaURL:
		return model.Invalid.Errorf("The image_url is longer than %d bytes.", maxMediaURL)
	case err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme):
		return model.Invalid.Errorf("The image_url must be a URL with one of the schemes %s.", model.Join(schemes))
	case strings.ContainsAny(text, `"' `) || strings.ContainsFunc(text, unicode.IsControl):
		return model.Invalid.Errorf("Spaces, quotes and control characters in the image_url must be percent-encoded.")
	}
	return nil
}
