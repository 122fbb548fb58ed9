package driver

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

// raidCases map the members of logical_disks to a word of the error, if any.
var raidCases = map[string]string{
	`{"raid_level":"1+0","size_gb":"MAX","is_root_volume":true},{"raid_level":"JBOD","size_gb":0}`:              "",
	`{"raid_level":"1","size_gb":9,"controller":"software","physical_disks":[{"size":1},{"size":2}]}`:           "",
	`{"raid_level":"1","size_gb":9,"is_root_volume":true},{"raid_level":"1","size_gb":9,"is_root_volume":true}`: "2 root volumes",
	`{"raid_level":"1","size_gb":9,"controller":"c","physical_disks":[{}]}`:                                     "physical_disks",
	`{"raid_level":"1","size_gb":9,"physical_disks":["a"]}`:                                                     "controller",
	`{"raid_level":"1","size_gb":9,"number_of_physical_disks":0}`:                                               "number_of_physical_disks",
	`{"raid_level":"1","size_gb":9,"colour":"red"}`:                                                             "colour",
	`{"raid_level":1,"size_gb":9}`:                                                                              "raid_level",
	`{"raid_level":"1","size_gb":-1}`:                                                                           "size_gb",
	`{"raid_level":"1","size_gb":1.5}`:                                                                          "size_gb",
	`{"raid_level":"1","size_gb":1e999999}`:                                                                     "out of range",
	``:                                                                                                          "logical_disks",
}

func TestCheckRAID(t *testing.T) {
	for disks, want := range raidCases {
		err := StandardRAID{}.CheckRAID(model.Object(`{"logical_disks":[` + disks + `]}`))
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", disks, err, want)
		}
	}
}

func FuzzCheckRAID(f *testing.F) {
	for disks := range raidCases {
		f.Add(`{"logical_disks":[` + disks + `]}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var config model.Object
		if config.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		if err := (StandardRAID{}).CheckRAID(config); err != nil && model.KindOf(err) == "" {
			t.Errorf("%v would be a 500", err)
		} else if err == nil && !config.Has("logical_disks") {
			t.Errorf("%s passed without disks", config)
		}
	})
}
