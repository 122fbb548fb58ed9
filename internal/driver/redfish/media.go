package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const maxManagers = 16

// mediaTypes gives the Redfish types that serve for each kind, best first.
var mediaTypes = map[driver.MediaKind][]string{
	driver.MediaCDROM: {"CD", "DVD"}, driver.MediaDisk: {"USBStick"}, driver.MediaFloppy: {"Floppy"},
}

// transferProtocols maps a URL's scheme to a TransferProtocolType.
var transferProtocols = map[string]string{"http": "HTTP", "https": "HTTPS", "nfs": "NFS", "cifs": "CIFS", "smb": "CIFS"}

// drive is a VirtualMedia resource.
type drive struct {
	link common.Link

	ETag       string `json:"@odata.etag"`
	MediaTypes []string
	Image      string
	ImageName  string
	Inserted   bool
	Actions    struct {
		Insert struct{ Target string } `json:"#VirtualMedia.InsertMedia"`
		Eject  struct{ Target string } `json:"#VirtualMedia.EjectMedia"`
	}
}

// takes reports whether the drive is of one of the types, or none is given.
func (s drive) takes(types []string) bool {
	return len(types) == 0 || slices.ContainsFunc(s.MediaTypes, func(t string) bool { return slices.Contains(types, t) })
}

// holds compares file names only, since BMCs rewrite the rest of a URL, and
// believes a BMC that names no image.
func (s drive) holds(image *url.URL) bool {
	shown, _, _ := strings.Cut(s.Image, "?")
	names := []string{path.Base(image.Path), path.Base(image.EscapedPath())}
	return s.Inserted && (shown == "" || s.Image == image.String() || slices.Contains(names, path.Base(shown)) || slices.Contains(names, s.ImageName))
}

func (c *conn) drive(link common.Link) (drive, error) {
	s := drive{link: link}
	etag, err := c.get(link, &s)
	s.ETag = cmp.Or(etag, s.ETag)
	return s, err
}

// drives returns the system's drives or, if it has none, its managers'. A BMC
// that has both shows the same drives twice.
func (c *conn) drives() ([]drive, error) {
	f, err := c.features()
	if err != nil {
		return nil, err
	}
	links, err := c.members(f.VirtualMedia)
	if err != nil {
		return nil, err
	}
	if len(links) == 0 {
		if links, err = c.managersMedia(f); err != nil {
			return nil, err
		}
	}
	var drives []drive
	for _, link := range links {
		if s, err := c.drive(link); err == nil {
			drives = append(drives, s)
		} else if !absent(err) {
			return nil, err
		}
	}
	return drives, nil
}

func (c *conn) managersMedia(f *features) ([]common.Link, error) {
	managers, err := c.own(f.Links.ManagedBy, c.service.Managers, maxManagers)
	if err != nil {
		return nil, err
	}
	for _, link := range managers {
		var manager struct{ VirtualMedia common.Link }
		if err := c.getOptional(link, &manager); err != nil {
			return nil, err
		}
		if links, err := c.members(manager.VirtualMedia); err != nil || len(links) > 0 {
			return links, err
		}
	}
	return nil, nil
}

// Media implements driver.VirtualMedia.
func (d *Driver) Media(ctx context.Context, t *driver.Target) ([]driver.MediaSlot, error) {
	drives, err := call(ctx, d, t, (*conn).drives)
	var media []driver.MediaSlot
	for _, s := range drives {
		media = append(media, driver.MediaSlot{Types: s.MediaTypes, Inserted: s.Inserted, Image: driver.ConcealKeys(s.Image)})
	}
	return media, err
}

// InsertMedia implements driver.VirtualMedia. It never ejects another image,
// which the machine may be running from.
func (d *Driver) InsertMedia(ctx context.Context, t *driver.Target, kind driver.MediaKind, imageURL string) error {
	image, err := url.Parse(imageURL)
	if err != nil || transferProtocols[image.Scheme] == "" || mediaTypes[kind] == nil {
		return model.Invalid.Errorf("Redfish cannot present that URL as a %s", kind)
	}
	err = d.do(ctx, t, func(c *conn) error {
		drives, err := c.drives()
		if err != nil {
			return err
		}
		drives = slices.DeleteFunc(drives, func(s drive) bool { return !s.takes(mediaTypes[kind]) })
		if len(drives) == 0 {
			return model.Unsupported.Errorf("the BMC has no virtual drive for a %s", kind)
		}
		return c.insertInto(drives, imageURL, image)
	})
	return concealURL(err, imageURL)
}

// concealURL keeps an image's secrets out of an error. A BMC may echo parts of
// its URL in any form.
func concealURL(err error, imageURL string) error {
	if err == nil {
		return nil
	}
	err = model.KindOf(err).Errorf("%s", driver.ConcealKeys(err.Error()))
	image, bad := url.Parse(imageURL)
	if bad != nil {
		return conceal(err, imageURL)
	}
	password, _ := image.User.Password()
	return conceal(err, password, image.RawQuery)
}

// insertInto tries each drive in turn, for as long as the BMC clearly refuses.
func (c *conn) insertInto(drives []drive, imageURL string, image *url.URL) error {
	// A drive may still show an image that was just ejected, so one that seems
	// to hold this image is loaded afresh, in preference to any other.
	same := func(s drive) bool { return s.Inserted && s.Image == imageURL }
	if i := slices.IndexFunc(drives, same); i >= 0 {
		if err := c.eject(drives[i]); err != nil {
			return err
		}
		emptied, err := c.drive(drives[i].link)
		if err != nil {
			return err
		}
		drives = slices.Insert(slices.Delete(drives, i, i+1), 0, emptied)
	}
	drives = slices.DeleteFunc(drives, func(s drive) bool { return s.Inserted })
	if len(drives) == 0 {
		return model.Conflict.Errorf("every such virtual drive holds another image; detach it first")
	}
	var first error
	for _, s := range drives {
		err := c.insert(s, imageURL, transferProtocols[image.Scheme])
		r, refused := errors.AsType[*refusal](err)
		if refused && r.status == http.StatusInternalServerError {
			// Some BMCs answer so for a while after an eject. A drive that is
			// still empty shows that it is safe to ask again.
			if now, unreadable := c.drive(s.link); unreadable == nil && !now.Inserted {
				r.passing, r.text = true, strings.TrimSuffix(r.text, "; "+outcomeUnknown)
			}
		}
		if !refused || r.passing || (r.status/100 == 5 && r.status != http.StatusNotImplemented) {
			return c.confirm(err, "the image", func() (bool, error) {
				now, err := c.drive(s.link)
				return err == nil && now.holds(image), err
			})
		}
		first = cmp.Or(first, err)
	}
	return fmt.Errorf("none of %d virtual drives took the image; for the first, %w", len(drives), first)
}

// insert sends as little as it can, since BMCs refuse what they do not know.
func (c *conn) insert(s drive, imageURL, protocol string) error {
	body := struct {
		Image                string
		TransferProtocolType string `json:",omitempty"`
		Inserted             bool   `json:",omitempty"`
	}{Image: imageURL}
	if target := s.Actions.Insert.Target; target != "" {
		err := c.post(target, body)
		if r, ok := errors.AsType[*refusal](err); ok && r.status/100 == 4 && strings.Contains(r.body, "TransferProtocolType") {
			body.TransferProtocolType = protocol
			err = c.post(target, body)
		}
		if !noSuchAction(err) {
			return err
		}
	}
	body.Inserted = true
	return c.patch(s.link, s.ETag, body)
}

func noSuchAction(err error) bool { return absent(err) || hasStatus(err, http.StatusMethodNotAllowed) }

// EjectMedia implements driver.VirtualMedia.
func (d *Driver) EjectMedia(ctx context.Context, t *driver.Target, kinds ...driver.MediaKind) error {
	var types []string
	for _, kind := range kinds {
		if mediaTypes[kind] == nil {
			return model.Invalid.Errorf("Redfish has no virtual media of the kind %q", kind)
		}
		types = append(types, mediaTypes[kind]...)
	}
	return d.ejectTypes(ctx, t, types)
}

func (d *Driver) ejectTypes(ctx context.Context, t *driver.Target, types []string) error {
	return d.do(ctx, t, func(c *conn) error {
		drives, err := c.drives()
		if err != nil {
			return err
		}
		for _, s := range drives {
			if s.Inserted && s.takes(types) {
				if err := c.eject(s); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *conn) eject(s drive) error {
	var err error
	if target := s.Actions.Eject.Target; target != "" {
		// iLO refuses an action without a body.
		err = c.post(target, struct{}{})
	}
	if s.Actions.Eject.Target == "" || noSuchAction(err) {
		err = c.patch(s.link, s.ETag, struct {
			Image    *string
			Inserted bool
		}{})
	}
	empty := func() (bool, error) {
		now, err := c.drive(s.link)
		return err == nil && !now.Inserted, err
	}
	// A BMC may refuse because the drive, though shown full, is already empty.
	if _, refused := errors.AsType[*refusal](err); refused {
		if ok, _ := c.readBack(empty); ok {
			return nil
		}
	}
	return c.confirm(err, "the eject", empty)
}
