package media

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// MaxConfigDrive is the largest config drive once unpacked, in bytes. It is
// the size of the partition that an agent makes for it.
const MaxConfigDrive = 64 << 20

// ConfigDrive builds the config drive that spec describes: a JSON object with
// any of meta_data, user_data, network_data and vendor_data. The node's UUID
// and name fill in for those that meta_data lacks. The result is an ISO 9660
// image labelled config-2, gzipped and in base64.
//
// A fault in spec is of kind model.Invalid; no error quotes its values.
func ConfigDrive(spec json.RawMessage, nodeUUID, nodeName string) (string, error) {
	files, err := configDriveFiles(spec, nodeUUID, nodeName)
	if err != nil {
		return "", err
	}
	return packDrive(func(w io.Writer) error { return writeISO(w, "config-2", files) })
}

// packDrive returns what write writes, gzipped and in base64.
func packDrive(write func(io.Writer) error) (string, error) {
	var packed strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &packed)
	zipper := gzip.NewWriter(encoder)
	if err := errors.Join(write(zipper), zipper.Close(), encoder.Close()); err != nil {
		return "", fmt.Errorf("building the config drive: %w", err)
	}
	return packed.String(), nil
}

// configDriveFiles returns the content of the drive by path.
func configDriveFiles(spec json.RawMessage, nodeUUID, nodeName string) (map[string][]byte, error) {
	if len(spec) > MaxConfigDrive {
		return nil, errDriveTooLarge()
	}
	var parts map[string]json.RawMessage
	if err := json.Unmarshal(spec, &parts); err != nil || parts == nil {
		return nil, model.Invalid.Errorf("the config drive is not a JSON object")
	}
	var meta, network, vendor model.Object
	objects := map[string]*model.Object{"meta_data": &meta, "network_data": &network, "vendor_data": &vendor}
	var userData []byte
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		switch object := objects[key]; {
		case object != nil:
			if parts[key][0] != '{' || object.UnmarshalJSON(parts[key]) != nil {
				return nil, model.Invalid.Errorf("the config drive's %s must be a JSON object", key)
			}
		case key == "user_data":
			var err error
			if userData, err = userDataFile(parts[key]); err != nil {
				return nil, err
			}
		default:
			return nil, model.Invalid.Errorf(
				"the config drive has an unknown key %.64q; the keys are meta_data, user_data, network_data and vendor_data", key)
		}
	}
	defaults := model.Object("").With("uuid", nodeUUID)
	if nodeName != "" {
		defaults = defaults.With("name", nodeName)
	}

	files := map[string][]byte{}
	size := 1 << 20 // Ample room for the file system's own records.
	for name, content := range map[string][]byte{
		"meta_data.json":    []byte(defaults.Merge(meta)),
		"network_data.json": []byte(network),
		"vendor_data2.json": []byte(vendor),
		"user_data":         userData,
	} {
		if len(content) == 0 {
			continue
		}
		for _, version := range []string{"2012-08-10", "latest"} {
			files["openstack/"+version+"/"+name] = content
			size += len(content)
		}
	}
	if size > MaxConfigDrive {
		return nil, errDriveTooLarge()
	}
	return files, nil
}

// userDataFile keeps text as it is, and JSON (such as Ignition's) as JSON.
func userDataFile(value json.RawMessage) ([]byte, error) {
	if value[0] == '{' || value[0] == '[' {
		return value, nil
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return nil, model.Invalid.Errorf("the config drive's user_data must be a string, an object, a list or null")
	}
	return []byte(text), nil
}

func errDriveTooLarge() error {
	return model.Invalid.Errorf("the config drive is larger than %d MiB when unpacked", MaxConfigDrive>>20)
}

// CheckConfigDrive checks a ready-made config drive: an http(s) URL, or a
// gzipped image in base64 that unpacks to at most MaxConfigDrive bytes. The
// error is of kind model.Invalid and never quotes the value.
func CheckConfigDrive(value string) error {
	if strings.Contains(value, "://") {
		if err := checkHTTPURL(value); err != nil {
			return model.Invalid.Errorf("config drive: %w", err)
		}
		return nil
	}
	image, err := unpackDrive(value)
	if err != nil {
		return err
	}
	switch size, err := io.Copy(io.Discard, image); {
	case err != nil:
		return model.Invalid.Errorf("the config drive is damaged: %w", err)
	case size == 0:
		return model.Invalid.Errorf("the config drive is empty")
	case size > MaxConfigDrive:
		return errDriveTooLarge()
	}
	return nil
}

// unpackDrive reads a ready-made drive, up to one byte past the limit on its size.
func unpackDrive(value string) (io.Reader, error) {
	// An image that does not compress grows by a third, and by its line breaks.
	if len(value) > MaxConfigDrive*3/2 {
		return nil, errDriveTooLarge()
	}
	packed, err := base64.StdEncoding.DecodeString(strings.NewReplacer(" ", "", "\t", "").Replace(value))
	if err != nil {
		return nil, model.Invalid.Errorf("the config drive is neither a JSON object, an http(s) URL nor base64")
	}
	image, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, model.Invalid.Errorf("the config drive is base64, but not of a gzipped image")
	}
	return io.LimitReader(image, MaxConfigDrive+1), nil
}
