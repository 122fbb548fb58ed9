package media

import (
	"io"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	networkDataFile = "network_data.json"
	maxNetworkData  = 1 << 20
)

// EditNetworkData returns a ready-made config drive with its network data
// replaced by what edit makes of it. A drive that is a URL, is not ISO 9660, or
// has no such data in JSON is returned as it is.
func EditNetworkData(drive string, edit func(model.Object) (model.Object, error)) (string, error) {
	image, before, found := findNetworkData(drive)
	if !found {
		return drive, nil
	}
	after, err := edit(before)
	if err != nil || after == before {
		return drive, err
	}
	image.replace(networkDataFile, []byte(after.JSON()))
	if len(image.data) > MaxConfigDrive {
		return "", errDriveTooLarge()
	}
	return packDrive(func(w io.Writer) error {
		_, err := w.Write(image.data)
		return err
	})
}

func findNetworkData(drive string) (image *isoImage, data model.Object, found bool) {
	unpacked, err := unpackDrive(drive)
	if err != nil {
		return nil, "", false
	}
	content, err := io.ReadAll(unpacked)
	if err != nil {
		return nil, "", false
	}
	if image, err = openISO(content); err != nil {
		return nil, "", false
	}
	file, found := image.read(networkDataFile)
	found = found && len(file) <= maxNetworkData && data.UnmarshalJSON(file) == nil
	return image, data, found
}
