package openstack

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Glance reads images.
type Glance struct{ *Session }

// NewGlance checks the settings, and contacts nobody.
func NewGlance(c config.Service) (*Glance, error) {
	s, err := NewSession(Kind{"Glance", "image", "v2"}, c)
	return &Glance{s}, err
}

// Image is an active image.
type Image struct {
	model.CloudImage
	Owner string
	// Open images are for every project.
	Open bool
}

// Image returns an image that the context's Asker, if any, may see.
func (g *Glance) Image(ctx context.Context, id string) (Image, error) {
	var reply struct {
		Status, Owner, Visibility, Checksum string
		Size                                int64
		Format                              string `json:"disk_format"`
		Container                           string `json:"container_format"`
		HashAlgo                            string `json:"os_hash_algo"`
		HashValue                           string `json:"os_hash_value"`
		Type                                string `json:"img_type"`
		Kernel                              string `json:"kernel_id"`
		Ramdisk                             string `json:"ramdisk_id"`
		RootFS                              string `json:"rootfs_uuid"`
	}
	open := func() bool { return reply.Visibility == "public" || reply.Visibility == "community" }
	switch err := g.lookUp(ctx, "images/"+id, &reply, func(project string) bool { return open() || project == reply.Owner }); {
	case errors.Is(err, model.NotFound):
		return Image{}, NoImage(id)
	case err != nil:
		return Image{}, err
	case reply.Status != "active":
		return Image{}, model.Invalid.Errorf("the image %s is %q in Glance, not active", id, model.Shorten(reply.Status, 40))
	case reply.HashValue == "" && reply.Checksum == "":
		return Image{}, model.Invalid.Errorf("Glance has no hash of the image %s, and every image is checked", id)
	case reply.HashValue == "":
		reply.HashAlgo = "md5"
	}
	return Image{Owner: reply.Owner, Open: open(), CloudImage: model.CloudImage{
		ID: id, Size: reply.Size, Format: reply.Format, Container: reply.Container, HashAlgo: reply.HashAlgo, HashValue: cmp.Or(reply.HashValue, reply.Checksum),
		Partition: reply.Type == "partition" || (reply.Type == "" && (reply.Kernel != "" || reply.Ramdisk != "")), RootFS: reply.RootFS,
	}}, nil
}

// NoImage is the error both for an image that does not exist and for another project's.
func NoImage(id string) error {
	return model.Invalid.Errorf("Glance has no image %s that this project may use", id)
}

// Ping asks for a list, which shows that the login and the URL work.
func (g *Glance) Ping(ctx context.Context) error {
	return g.call(ctx, request{path: "images?limit=1"}, nil)
}

// Project returns the ID of the project that Ingot logs in to, if any.
func (g *Glance) Project(ctx context.Context) (string, error) {
	project, err := g.home(ctx)
	if project == nil {
		return "", err
	}
	return project.ID, err
}

// Download copies an image's data, for as long as it keeps coming.
func (g *Glance) Download(ctx context.Context, id string, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(g.Timeout(), cancel)
	defer stalled.Stop()
	reply, err := g.open(ctx, request{path: "images/" + id + "/file", headers: map[string]string{"Accept": "*/*", "Accept-Encoding": "identity"}})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNoContent {
		return model.Invalid.Errorf("Glance has no data for the image %s", id)
	}
	for buffer := make([]byte, 1<<20); ; {
		stalled.Reset(g.Timeout())
		n, err := reply.Body.Read(buffer)
		stalled.Stop()
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return model.Unavailable.Errorf("Glance stopped sending the image %s: %w", id, err)
		}
	}
}
