package inband

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestAnMD5NeedsItsOptionHoweverItIsGiven(t *testing.T) {
	const digest = "d41d8cd98f00b204e9800998ecf8427e"
	for _, checksum := range []model.Object{
		`{"image_checksum": "` + digest + `"}`,
		// Metal3 sends these for checksumType: md5.
		`{"image_os_hash_algo": "md5", "image_os_hash_value": "` + digest + `"}`,
		`{"image_os_hash_algo": "MD5", "image_os_hash_value": "http://images.invalid/MD5SUMS"}`,
	} {
		for _, source := range []string{"http://images.invalid/os.raw", "file:///os.raw"} {
			target := &driver.Target{InstanceInfo: checksum.With("image_source", source)}
			if _, err := Image(target, false); err == nil || !strings.Contains(err.Error(), "[agent]allow_md5_checksum") {
				t.Errorf("%s: got %v", target.InstanceInfo, err)
			}
			if _, err := Image(target, true); err != nil {
				t.Errorf("%s, with the option: %v", target.InstanceInfo, err)
			}
		}
	}
}
