package flow

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/boot/netboot/publish"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// LibraryPath is where the HTTP boot service gives an agent its image.
func LibraryPath(node, key string) string {
	return publish.Prefix + node + "/" + key + "/library-image"
}

// PiecesEnding follows that path for the image as pieces.
const PiecesEnding = ".pieces"

const (
	// copyWait is how long a request waits to learn whether an image can be had from another server.
	copyWait = 2 * time.Second
	// agentCopyWait is less than an agent waits for its download to begin.
	agentCopyWait = 45 * time.Second
)

// NoImage is the error for an image that the library lacks, or that the caller may not see.
func NoImage(name string) error {
	return model.Invalid.Errorf("instance_info.image_source: the library has no image %q that you may use; see 'ingot image list'", name)
}

// LibraryImage returns the image of the library that a deploy would write, or nil.
func (f *Flows) LibraryImage(ctx context.Context, n *model.Node) (*model.Image, error) {
	name := n.InstanceInfo.Text("image_source")
	if !model.IsImageName(name) {
		return nil, nil
	}
	m, err := f.Machines.Bind(ctx, n)
	if err != nil || m.Method(model.DeployInterface) != driver.Direct {
		return nil, err
	}
	rec, err := store.Images.GetBy(f.Store.Read(ctx), "name", name)
	if model.KindOf(err) == model.NotFound {
		return nil, NoImage(name)
	}
	return rec, err
}

// pinned is what a request keeps of an image, so that it writes the very one that was allowed.
func pinned(rec *model.Image) model.CloudImage {
	return model.CloudImage{
		ID: rec.Name, Size: rec.Size, Format: rec.Contents.Format, HashAlgo: "sha256", HashValue: rec.Digest, Partition: rec.Contents.FileSystem != "",
	}
}

// fileOf returns enough of a pinned image to find its file.
func fileOf(image model.CloudImage) *model.Image {
	return &model.Image{Name: image.ID, Digest: image.HashValue, Size: image.Size}
}

// prepareImage binds a deploy to an image of the library, and refuses one that cannot boot on the node.
func (f *Flows) prepareImage(ctx context.Context, m *machine.Machine, rec *model.Image, request *model.Request) error {
	if err := f.checkLibraryImage(m, rec); err != nil {
		return err
	}
	request.Images = append(request.Images, pinned(rec))
	_, err := f.Library.Fetch(ctx, rec, copyWait)
	return err
}

// validateLibraryImage has no caller to ask about, so it says nothing of another project's image.
func (f *Flows) validateLibraryImage(ctx context.Context, m *machine.Machine) error {
	n := m.Node
	rec, err := f.LibraryImage(ctx, n)
	if rec == nil {
		return err
	}
	ofNoProject := n.Owner == "" && n.Lessee == ""
	ofItsProject := rec.Owner != "" && (rec.Owner == n.Owner || rec.Owner == n.Lessee)
	if rec.Public || ofNoProject || ofItsProject {
		return f.checkLibraryImage(m, rec)
	}
	return nil
}

func (f *Flows) checkLibraryImage(m *machine.Machine, rec *model.Image) error {
	if !f.Config.Netboot.Serving() {
		return errNotServing
	}
	target := *m.Target
	target.InstanceInfo = withImage(target.InstanceInfo, pinned(rec))
	image, err := inband.Image(&target, false)
	if err != nil {
		return err
	}
	contents, n := rec.Contents, m.Node
	switch {
	case (image.Layout != nil) != (contents.FileSystem != ""):
		err = fmt.Errorf("instance_info.image_type says that it is a %s image, and it is not", image.Type)
	case image.Layout != nil && int64(image.RootMB)<<20 < contents.DiskSize:
		err = fmt.Errorf("it has %d MiB, which is more than instance_info.root_gb", contents.DiskSize>>20)
	case image.Layout == nil:
		// On an array the agent installs the code for a BIOS.
		contents.BIOS = contents.BIOS || hasSoftwareRAID(n)
		err = contents.CheckBoot(model.ParseArch(n.Properties.Text("cpu_arch")), target.BootMode, n.WantsSecureBoot() || (n.SecureBoot != nil && *n.SecureBoot))
	}
	if err != nil {
		return model.Invalid.Errorf("The image %s cannot boot on node %s: %w.", rec.Name, n.Label(), err)
	}
	return nil
}

// fromLibrary returns the image that the deploy writes, or nil if it is not the library's.
func (j *job) fromLibrary() (*model.CloudImage, error) {
	name := j.Node.InstanceInfo.Text("image_source")
	if !model.IsImageName(name) {
		return nil, nil
	}
	image, approved := j.approved(name)
	if !approved {
		return nil, errImageChanged
	}
	return &image, nil
}

// copyLibraryImage waits for this server's copy, which is fetched while the node is parked.
func (j *job) copyLibraryImage() engine.Phase {
	run := func(ctx context.Context) (model.Outcome, error) {
		image, err := j.fromLibrary()
		if image == nil {
			return model.Outcome{}, err
		}
		ready, err := j.Library.Fetch(ctx, fileOf(*image), 100*time.Millisecond)
		if ready || err != nil {
			return model.Outcome{}, err
		}
		return model.Outcome{Pause: model.PauseCallback, WaitingFor: "the image from another server", Poll: j.Config.Ingot.PowerPoll, Deadline: j.deadline()}, nil
	}
	needed := func() bool { return model.IsImageName(j.Node.InstanceInfo.Text("image_source")) }
	return preparatory(engine.Phase{Name: "copy the image", Crash: model.Repeat, When: needed, Run: run})
}

// imageKey is the secret in the URL of one deploy's image. Every server works out the same.
func (f *Flows) imageKey(op *model.Operation) (string, error) {
	secret, err := f.Store.DerivedKey("URLs of images")
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(op.UUID))
	// driver.ConcealKeys knows a key by this length.
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26], nil
}

// offerFromLibrary tells the agent where its image is.
func (j *job) offerFromLibrary(image model.CloudImage, info *proto.ImageInfo) error {
	key, err := j.imageKey(j.Op)
	info.URLs[0] = strings.TrimSuffix(j.Publisher.BaseURL, "/") + LibraryPath(j.Node.UUID, key)
	if info.Pieces = j.Library.Pieces(image.HashValue); info.Pieces != nil {
		info.Pieces.URL, info.DiskFormat = info.URLs[0]+PiecesEnding, image.Format
	}
	return err
}

// ImageOf returns the image that a node's agent is to write. The key works
// only while its deploy is at that step; any refusal is model.NotFound.
func (f *Flows) ImageOf(ctx context.Context, node, key string) (model.CloudImage, error) {
	ops, err := store.Operations.Where(f.Store.Read(ctx), store.Equal("node_uuid", node))
	if err != nil {
		return model.CloudImage{}, err
	}
	for _, op := range ops {
		want, err := f.imageKey(op)
		if err != nil {
			return model.CloudImage{}, err
		}
		i := slices.IndexFunc(op.Request.Images, func(image model.CloudImage) bool { return model.IsImageName(image.ID) })
		if hmac.Equal([]byte(key), []byte(want)) && i >= 0 && op.Step().ID() == writeImage && op.Breakdown == nil {
			return op.Request.Images[i], nil
		}
	}
	return model.CloudImage{}, model.NotFound
}

// OpenImage may have to wait for a copy, since any server can be asked.
func (f *Flows) OpenImage(ctx context.Context, image model.CloudImage) (*os.File, error) {
	ready, err := f.Library.Fetch(ctx, fileOf(image), agentCopyWait)
	if err != nil {
		return nil, err
	}
	if !ready {
		return nil, model.Unavailable.Errorf("the image %s is still on its way from another server", image.ID)
	}
	return f.Library.Open(image.HashValue)
}
