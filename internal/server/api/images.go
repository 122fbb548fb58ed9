package api

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// imageRoutes are the two ways to add an image.
func (a *API) imageRoutes() []route {
	rule, record := a.images.Rules.Create.Name, oneRecord{a.images.info()}
	return []route{{
		pattern: "POST /ingot/v1/images", summary: "Add an image that the server downloads",
		rule: rule, body: wire.NewImage{}, reply: record, status: http.StatusCreated, handle: a.downloadImage,
	}, {
		pattern: "PUT /ingot/v1/images/{name}/file", summary: "Add an image by sending its file",
		rule: rule, body: upload{uploadParameters}, reply: record, status: http.StatusCreated, handle: a.uploadImage,
	}}
}

func (a *API) downloadImage(c *call) error {
	if err := c.require(schema.Target{}, "image:create:from_url"); err != nil {
		return err
	}
	var body wire.NewImage
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	return a.addImage(c, body, func(rec *model.Image) error { return a.Fleet.Images.AddFrom(c.ctx(), rec, body.URL, body.Checksum) })
}

var uploadParameters = parameters{"description": 0, "owner": 0, "public": 0, "checksum": 0}

func (a *API) uploadImage(c *call) error {
	q := c.query(uploadParameters)
	image := wire.NewImage{Name: c.path("name"), Description: q.Values["description"], Owner: q.Values["owner"], Public: q.Bool("public")}
	if q.Err != nil {
		return q.Err
	}
	body := steadyReader{c.request.Body, http.NewResponseController(c.ResponseWriter)}
	file := fleet.ImageFile{Reader: body, Size: c.request.ContentLength, Checksum: q.Values["checksum"]}
	return a.addImage(c, image, func(rec *model.Image) error { return a.Fleet.Images.Add(c.ctx(), rec, file) })
}

// addImage checks the fields of a new image, and lets add take as long as it needs.
func (a *API) addImage(c *call, image wire.NewImage, add func(*model.Image) error) error {
	rec, err := a.images.Parse(c.view(), map[string]json.RawMessage{
		"name": schema.AppendOptional(nil, image.Name), "description": schema.AppendOptional(nil, image.Description),
		"owner": schema.AppendOptional(nil, image.Owner), "public": schema.AppendJSON(nil, image.Public),
	})
	if err != nil {
		return err
	}
	if err := a.images.permitCreate(c, rec); err != nil {
		return err
	}
	if rec.Public {
		if err := c.require(schema.Target{}, a.images.patchRule("public")); err != nil {
			return err
		}
	}
	if err := http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	if err := add(rec); err != nil {
		return err
	}
	return a.images.created(c, rec)
}

// A steadyReader lets a request take as long as the client goes on sending.
type steadyReader struct {
	body    io.Reader
	control *http.ResponseController
}

func (r steadyReader) Read(p []byte) (int, error) {
	if err := r.control.SetReadDeadline(time.Now().Add(fleet.ImageStall)); err != nil {
		return 0, err
	}
	n, err := r.body.Read(p)
	if err == io.EOF { // Only the bare value is a clean end.
		// A deadline that passed while the image is examined would cancel the request.
		_ = r.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// permitImage refuses a deploy with an image that does not exist for the caller.
func (c *call) permitImage(image *model.Image) error {
	if image == nil || c.api.images.mayGet(c, image, schema.Images.Owner.Target(image)) {
		return nil
	}
	return flow.NoImage(image.Name)
}
