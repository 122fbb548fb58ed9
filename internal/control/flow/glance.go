package flow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/images"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/openstack"
)

var (
	errNoGlance     = model.Invalid.Errorf("a UUID names an image in Glance, and [glance] has no login")
	errImageChanged = model.Conflict.Errorf("instance_info.image_source has changed since the deploy was asked for")
	errNotServing   = model.Invalid.Errorf("the agent must fetch the image from Ingot, which serves none: start it with --boot-address or --dhcp-interface")
)

// diskFormats maps Glance's to the agent's, which looks for itself if it is told none.
var diskFormats = map[string]string{"raw": "raw", "gpt": "raw", "qcow2": "qcow2", "ami": ""}

// instanceImages looks up the images of Glance that the work needs for the
// instance. It runs while the request does, so Glance shows it only what the
// caller may use, and the operation uses no others.
func (f *Flows) instanceImages(ctx context.Context, m *machine.Machine, work lifecycle.Work) (images []model.CloudImage, err error) {
	var keys []string
	switch method := m.Method(model.DeployInterface); {
	case method == driver.Direct && work == lifecycle.DeployWork:
		keys = []string{"image_source"}
	case method == driver.Ramdisk && slices.Contains([]lifecycle.Work{lifecycle.DeployWork, lifecycle.AdoptWork, lifecycle.ServiceWork, lifecycle.UnrescueWork}, work):
		keys = []string{"kernel", "ramdisk", "boot_iso"}
	}
	for _, key := range keys {
		id, inGlance := model.GlanceID(m.Node.InstanceInfo.Text(key))
		if !inGlance {
			continue
		}
		image, err := f.cloudImage(ctx, id)
		if err == nil && key == "image_source" {
			err = f.checkDiskImage(m, image.CloudImage)
		}
		if err != nil {
			return nil, fmt.Errorf("instance_info.%s: %w", key, err)
		}
		images = append(images, image.CloudImage)
	}
	return images, nil
}

func (f *Flows) cloudImage(ctx context.Context, id string) (openstack.Image, error) {
	if f.Glance == nil {
		return openstack.Image{}, errNoGlance
	}
	image, err := f.Glance.Image(ctx, id)
	if err == nil {
		_, err = images.Hash(image.CloudImage)
	}
	return image, err
}

func (f *Flows) checkDiskImage(m *machine.Machine, image model.CloudImage) error {
	if _, known := diskFormats[image.Format]; !known || (image.Container != "bare" && image.Container != "ami") {
		// Nova gives up, in place of trying other nodes, on seeing this word.
		return model.Unsupported.Errorf("InvalidImage: %s has the disk_format %q and the container_format %q; it must be raw or qcow2, and bare",
			image.ID, model.Shorten(image.Format, 40), model.Shorten(image.Container, 40))
	}
	if image.HashAlgo == "md5" && !f.Config.Agent.AllowMD5 {
		return model.Invalid.Errorf("Glance has only an MD5 of the image %s, which needs [agent]allow_md5_checksum", image.ID)
	}
	if !f.Config.Netboot.Serving() {
		return errNotServing
	}
	target := *m.Target
	target.InstanceInfo = withImage(target.InstanceInfo, image)
	_, err := inband.Image(&target, true)
	return err
}

// withImage adds to instance_info what Glance knows. Hashes that are there may
// be those of the image before.
func withImage(info model.Object, image model.CloudImage) model.Object {
	info = info.Without("image_checksum", "image_os_hash_algo", "image_os_hash_value").With("image_disk_format", diskFormats[image.Format])
	if image.HashAlgo == "md5" {
		info = info.With("image_checksum", image.HashValue)
	} else {
		info = info.With("image_os_hash_algo", image.HashAlgo).With("image_os_hash_value", image.HashValue)
	}
	if kind := "whole-disk"; info.Text("image_type") == "" {
		if image.Partition {
			kind = "partition"
		}
		info = info.With("image_type", kind)
	}
	if image.RootFS != "" && info.Text("image_rootfs_uuid") == "" {
		info = info.With("image_rootfs_uuid", image.RootFS)
	}
	return info
}

func (j *job) approved(id string) (model.CloudImage, bool) {
	i := slices.IndexFunc(j.Op.Request.Images, func(image model.CloudImage) bool { return image.ID == id })
	if i < 0 {
		return model.CloudImage{}, false
	}
	return j.Op.Request.Images[i], true
}

// diskImage returns the image that a deploy writes, or nil if it is not Glance's.
func (j *job) diskImage() (*model.CloudImage, error) {
	id, inGlance := model.GlanceID(j.Node.InstanceInfo.Text("image_source"))
	image, approved := j.approved(id)
	switch {
	case !inGlance:
		return nil, nil
	case !approved:
		return nil, errImageChanged
	case j.Glance == nil:
		return nil, errNoGlance
	}
	return &image, nil
}

// imageInfo is instance_info with what Glance or the library said of its image.
func (j *job) imageInfo(info model.Object) model.Object {
	if image, _ := j.diskImage(); image != nil {
		return withImage(info, *image)
	}
	if image, _ := j.fromLibrary(); image != nil {
		return withImage(info, *image)
	}
	return info
}

// fetchDiskImage waits for the download, which goes on while the node is parked.
func (j *job) fetchDiskImage() engine.Phase {
	phase := j.cloudPhase("fetch the image", func(ctx context.Context) (model.Outcome, error) {
		image, err := j.diskImage()
		if image == nil {
			return model.Outcome{}, err
		}
		path, got, err := j.Images.Fetch(ctx, *image, 100*time.Millisecond)
		if err != nil || path != "" {
			return model.Outcome{}, err
		}
		return model.Outcome{
			Pause: model.PauseCallback, WaitingFor: fmt.Sprintf("the image from Glance (%d of %d MiB)", got>>20, image.Size>>20),
			Poll: j.Config.Ingot.PowerPoll, Deadline: model.Now().Add(j.callbackTimeout()),
		}, nil
	})
	phase.When = func() bool {
		_, inGlance := model.GlanceID(j.Node.InstanceInfo.Text("image_source"))
		return inGlance
	}
	return preparatory(phase)
}

// prefetch lets the download run while the machine boots.
func (j *job) prefetch(ctx context.Context) {
	if image, _ := j.diskImage(); image != nil && j.Op.Work == lifecycle.DeployWork {
		_, _, _ = j.Images.Fetch(ctx, *image, 0) // fetchDiskImage meets any error again.
	}
}

func (f *Flows) awaitImage(ctx context.Context, image model.CloudImage, timeout time.Duration) (string, error) {
	path, _, err := f.Images.Fetch(ctx, image, timeout)
	if err == nil && path == "" {
		err = model.Unavailable.Errorf("the image %s is still on its way from Glance", image.ID)
	}
	return path, err
}

// fetchCloudFiles gets those of a payload's files that are in Glance. They will
// be served to anyone, so each must be one that the node's users may have.
func (j *job) fetchCloudFiles(ctx context.Context, p model.Payload, forAgent bool) error {
	for _, location := range []string{p.Kernel, p.Ramdisk, p.ISO} {
		id, inGlance := model.GlanceID(location)
		if !inGlance {
			continue
		}
		image, err := j.cloudImage(ctx, id)
		if err != nil {
			return err
		}
		_, approved := j.approved(id)
		allowed := approved || image.Open
		if !allowed && forAgent {
			allowed, err = j.openToOperator(ctx, image)
			if err != nil {
				return err
			}
		}
		if !allowed {
			return openstack.NoImage(id)
		}
		if _, err := j.awaitImage(ctx, image.CloudImage, j.callbackTimeout()); err != nil {
			return err
		}
	}
	return nil
}

// openToOperator reports whether a private image is open to whoever may set driver_info.
func (j *job) openToOperator(ctx context.Context, image openstack.Image) (bool, error) {
	c := j.Config.Conductor
	configured := []string{c.DeployKernel, c.DeployRamdisk, c.RescueKernel, c.RescueRamdisk}
	for _, byArch := range []map[string]string{c.DeployKernels, c.DeployRamdisks, c.RescueKernels, c.RescueRamdisks} {
		configured = slices.AppendSeq(configured, maps.Values(byArch))
	}
	if j.Node.Owner == "" || j.Node.Owner == image.Owner || slices.ContainsFunc(configured, func(location string) bool {
		id, _ := model.GlanceID(location)
		return id == image.ID
	}) {
		return true, nil
	}
	own, err := j.Glance.Project(ctx)
	return own != "" && own == image.Owner, err
}

// Resolve is Locate for the boot services. This server may be another than the
// one that fetched a file from Glance.
func (f *Flows) Resolve(ctx context.Context, location string) (string, error) {
	id, inGlance := model.GlanceID(location)
	if !inGlance {
		return f.Locate(location), nil
	}
	if f.Glance != nil {
		if path := f.Images.Latest(id); path != "" {
			return path, nil
		}
	}
	image, err := f.cloudImage(ctx, id)
	if err != nil {
		return "", err
	}
	return f.awaitImage(ctx, image.CloudImage, 20*time.Second)
}
