package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ingot-metal/ingot/internal/client/wire"
)

// ImagesPath is the collection of the library's images.
const ImagesPath = "/ingot/v1/images"

// An Image is a disk image in the server's library.
type Image struct {
	UUID   string `json:"uuid"`
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	Format string `json:"format"`
	// Boots lists the firmware that can start it, and Warnings what cannot.
	Boots    []string `json:"boots"`
	Warnings []string `json:"warnings"`
	// Raw is the whole reply.
	Raw json.RawMessage `json:"-"`
}

// AddImage has the server download an image. Only ctx limits how long that takes.
func (c *Client) AddImage(ctx context.Context, image wire.NewImage) (*Image, error) {
	body, err := json.Marshal(image)
	if err != nil {
		return nil, err
	}
	request, err := c.newRequest(ctx, http.MethodPost, ImagesPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return c.awaitImage(request)
}

// UploadImage sends the file of an image, whose size is negative if it is not
// known. Only ctx limits how long that takes.
func (c *Client) UploadImage(ctx context.Context, image wire.NewImage, file io.Reader, size int64) (*Image, error) {
	query := url.Values{
		"description": {image.Description}, "owner": {image.Owner}, "public": {strconv.FormatBool(image.Public)}, "checksum": {image.Checksum},
	}
	path := ImagesPath + "/" + Segment(image.Name) + "/file?" + query.Encode()
	request, err := c.newRequest(ctx, http.MethodPut, path, io.NopCloser(file))
	if err != nil {
		return nil, err
	}
	request.ContentLength = size
	request.Header.Set("Content-Type", "application/octet-stream")
	// A refusal then comes before the file is sent.
	request.Header.Set("Expect", "100-continue")
	return c.awaitImage(request)
}

func (c *Client) awaitImage(request *http.Request) (*Image, error) {
	patient := *c.HTTP
	patient.Timeout = 0
	reply, err := send(&patient, request)
	if err != nil {
		return nil, err
	}
	image := &Image{Raw: reply.body}
	if err := reply.decode(image); err != nil {
		return nil, err
	}
	return image, nil
}

// Login says where to log in to an active node.
func (c *Client) Login(ctx context.Context, node string) (*wire.Login, error) {
	return call[wire.Login](ctx, c, http.MethodGet, "/ingot/v1/nodes/"+Segment(node)+"/login", nil)
}
