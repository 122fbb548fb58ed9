package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/images"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// ImageFile is the file of a new image.
type ImageFile = images.Source

// ImageStall is how long the sender of an image may be silent.
const ImageStall = images.StallTimeout

// Images adds, changes and deletes the images of the library.
type Images struct{ Records[model.Image] }

// Add checks a file and keeps it as the image rec, which it completes. Adding
// the same image again changes no record, and brings back a file that was lost.
func (f Images) Add(ctx context.Context, rec *model.Image, file ImageFile) error {
	if err := model.CheckName(rec.Name); err != nil {
		return err
	}
	rec.Size = file.Size
	if _, err := sameImage(f.s.Store.Read(ctx), rec); err != nil {
		return err
	}
	return f.s.Flows.Library.Add(ctx, rec, file, func(tx *store.Tx) error {
		stored, err := sameImage(tx.Reader, rec)
		if err != nil {
			return err
		}
		if stored != nil {
			*rec = *stored
			return nil
		}
		return store.Images.Insert(tx, rec)
	})
}

// AddFrom is Add for a file that the server downloads.
func (f Images) AddFrom(ctx context.Context, rec *model.Image, url, checksum string) error {
	file, body, err := images.Download(ctx, url, checksum)
	if err != nil {
		return err
	}
	defer body.Close()
	return f.Add(ctx, rec, file)
}

// sameImage returns the stored image of rec's name, or nil. It fails if that
// differs from rec, whose digest and size may not be known yet.
func sameImage(r store.Reader, rec *model.Image) (*model.Image, error) {
	stored, err := store.Images.GetBy(r, "name", rec.Name)
	if errors.Is(err, model.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	sameFields := stored.Owner == rec.Owner && stored.Public == rec.Public && stored.Description == rec.Description
	sameFile := (rec.Size < 0 || rec.Size == stored.Size) && (rec.Digest == "" || rec.Digest == stored.Digest)
	if !sameFields || !sameFile {
		return nil, model.Conflict.Errorf("An image named %s exists, with another file, owner, description or public mark. Choose another name, or delete it first.", rec.Name)
	}
	return stored, nil
}

// Update lets edit change an image's record.
func (f Images) Update(ctx context.Context, in Tx, ident string, edit func(Tx, *model.Image) error) (*model.Image, error) {
	return catalogue[model.Image]{f.Records, func(*model.Image) error { return nil }}.Update(ctx, in, ident, edit)
}

// Delete removes an image that no node uses, and its file unless another image has it.
func (f Images) Delete(ctx context.Context, in Tx, ident string) error {
	err := f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		rec, err := store.Images.Get(tx.Reader, ident)
		if err != nil {
			return err
		}
		if err := checkUnused(tx.Reader, rec); err != nil {
			return err
		}
		return store.Images.Delete(tx, rec)
	})
	if err == nil && in == NoTx {
		f.s.Flows.Library.Tidy(ctx)
	}
	return err
}

// checkUnused refuses an image that is being written, or that a rebuild would write again.
func checkUnused(r store.Reader, rec *model.Image) error {
	nodes, err := store.Nodes.Where(r, store.Contains("instance_info", `"`+rec.Name+`"`))
	if err != nil {
		return err
	}
	var users []string
	for _, n := range nodes {
		deploying := n.State.Passing() && n.State.Work() == lifecycle.DeployWork
		if n.InstanceInfo.Text("image_source") != rec.Name || (!deploying && !n.State.HasWorkload()) {
			continue
		}
		if rec.Owner == "" || rec.Owner == n.Owner || rec.Owner == n.Lessee {
			users = append(users, n.Label())
		} else {
			users = append(users, "a node of another project")
		}
	}
	if len(users) == 0 {
		return nil
	}
	slices.Sort(users)
	return model.Conflict.Errorf("The image %s is in use by %s. Undeploy or rebuild with another image first.", rec.Name, model.Shorten(model.Join(slices.Compact(users)), 400))
}

// holdImage keeps the image that a deploy was checked with from being deleted meanwhile.
func holdImage(tx *store.Tx, checked *model.Image) error {
	if checked == nil {
		return nil
	}
	_, err := store.Images.Get(tx.Reader, checked.UUID)
	if errors.Is(err, model.NotFound) {
		return flow.NoImage(checked.Name)
	}
	return err
}
