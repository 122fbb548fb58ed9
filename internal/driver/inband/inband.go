// Package inband holds the deploy, inspect and rescue interfaces whose work
// the agent does. They check a node's settings; package flow drives the agent.
package inband

import (
	"encoding/hex"
	"net/url"
	"path"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// Choices returns the in-band choices of each interface kind. detectable
// lists the deploy interfaces that autodetect may choose.
func Choices(allowMD5 bool, detectable []driver.Method) map[model.InterfaceKind][]driver.Choice {
	choice := func(method driver.Method) driver.Choice {
		return driver.Choice{Name: string(method), Interface: inBand{method, allowMD5}}
	}
	deploys := []driver.Choice{choice(driver.Direct), choice(driver.Ramdisk), choice(driver.CustomAgent), choice(driver.Bootc)}
	if len(detectable) > 0 {
		deploys = append(deploys, driver.Choice{Name: "autodetect", Interface: Autodetect{detectable, allowMD5}})
	}
	return map[model.InterfaceKind][]driver.Choice{
		model.DeployInterface:  deploys,
		model.InspectInterface: {choice(driver.ViaAgent)},
		model.RescueInterface:  {choice(driver.ViaAgent)},
	}
}

type inBand struct {
	method   driver.Method
	allowMD5 bool
}

func (i inBand) Method() driver.Method { return i.method }

func (i inBand) Validate(t *driver.Target) error {
	switch info := t.InstanceInfo; {
	case i.method == driver.Bootc:
		_, err := Bootc(t)
		return err
	case i.method == driver.Direct && isCatalogued(info.Text("image_source")):
		return nil // The rest depends on what Glance or the library says of it.
	case i.method == driver.Direct:
		_, err := Image(t, i.allowMD5)
		return err
	case i.method == driver.Ramdisk && !hasBootFiles(info):
		return model.Invalid.Errorf("the ramdisk deploy interface needs instance_info.kernel and instance_info.ramdisk, or instance_info.boot_iso")
	}
	return nil
}

func hasBootFiles(info model.Object) bool {
	return info.Text("boot_iso") != "" || (info.Text("kernel") != "" && info.Text("ramdisk") != "")
}

// Image reads from instance_info which image to write and how to check it.
// One in a registry still needs Resolve.
func Image(t *driver.Target, allowMD5 bool) (proto.ImageInfo, error) {
	info := t.InstanceInfo
	source := info.Text("image_source")
	image := proto.ImageInfo{
		URLs: []string{source}, NodeUUID: t.UUID, StreamRaw: true,
		DiskFormat: info.Text("image_disk_format"), Checksum: strings.TrimSpace(info.Text("image_checksum")),
		HashAlgo: info.Text("image_os_hash_algo"), HashValue: info.Text("image_os_hash_value"),
	}
	location, isWeb := webURL(source)
	inRegistry := strings.HasPrefix(source, ociScheme)
	switch {
	case source == "":
		return image, model.Invalid.Errorf("instance_info.image_source is missing")
	case !isWeb && !inRegistry && !IsServed(source):
		return image, model.Unsupported.Errorf("instance_info.image_source must be the name of an image in the library, an http, https or file URL, an oci:// name, or the UUID of an image in Glance")
	case image.DiskFormat != "" && image.DiskFormat != "raw" && image.DiskFormat != "qcow2":
		return image, model.Unsupported.Errorf("instance_info.image_disk_format must be raw or qcow2")
	case (image.HashAlgo == "") != (image.HashValue == ""):
		return image, model.Invalid.Errorf("instance_info.image_os_hash_algo and image_os_hash_value go together")
	}
	if err := layout(t, &image); err != nil {
		return image, err
	}
	for _, scheme := range []string{"http", "https"} {
		if proxy := t.Info.Text("image_" + scheme + "_proxy"); proxy != "" {
			if image.Proxies == nil {
				image.Proxies, image.NoProxy = map[string]string{}, t.Info.Text("image_no_proxy")
			}
			image.Proxies[scheme] = proxy
		}
	}
	if inRegistry {
		reference, err := parseReference(source)
		image.ID = path.Base(reference.Repository)
		return image, err
	}
	if isWeb {
		image.ID = path.Base(location.Path)
	}
	if strings.EqualFold(image.HashAlgo, "md5") && !allowMD5 {
		return image, model.Invalid.Errorf("instance_info.image_os_hash_algo is md5, which needs [agent]allow_md5_checksum; use SHA-256")
	}
	// The server has a local file at hand, and works its checksum out.
	if image.HashAlgo != "" || !isWeb && image.Checksum == "" {
		return image, nil
	}
	return image, checkChecksum(image.Checksum, allowMD5)
}

// IsLocal reports whether an image_source is a file on the server.
func IsLocal(source string) bool { return strings.HasPrefix(source, "file://") }

// IsServed reports whether the agent gets an image_source from the server.
func IsServed(source string) bool { return IsLocal(source) || isCatalogued(source) }

func isCatalogued(source string) bool {
	_, inGlance := model.GlanceID(source)
	return inGlance || model.IsImageName(source)
}

func checkChecksum(checksum string, allowMD5 bool) error {
	if _, isWeb := webURL(checksum); isWeb {
		return nil
	}
	switch digest, err := hex.DecodeString(checksum); {
	case checksum == "":
		return model.Invalid.Errorf("instance_info.image_checksum is missing; every image is checked")
	case err == nil && len(digest) == 16 && !allowMD5:
		return model.Invalid.Errorf("instance_info.image_checksum is an MD5, which needs [agent]allow_md5_checksum; use SHA-256")
	case err != nil || (len(digest) != 16 && len(digest) != 32 && len(digest) != 64):
		return model.Invalid.Errorf("instance_info.image_checksum must be a SHA-256 or SHA-512 in hexadecimal, or the URL of a checksum file")
	}
	return nil
}

func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
