package erase

import (
	"fmt"
	"strings"
	"testing"
)

// answering is a drive that returns the data listed for each command and feature.
type answering map[[2]byte][]byte

func (a answering) run(r scsiRequest) (scsiReply, error) {
	data, known := a[[2]byte{r.cdb[0], r.cdb[4]}]
	if !known || !r.read {
		return scsiReply{status: 2}, nil
	}
	copy(r.data, data)
	return scsiReply{}, nil
}

func TestAFailingDriveSaysSo(t *testing.T) {
	ata := answering{
		{passThrough, 0xd0}: {0, 0, 5, 0, 0, 9, 9, 0x10, 0x27, 0, 0, 0, 0, 0, 194, 0, 0, 60, 20, 41, 0, 18, 0, 70, 0, 0},
		{passThrough, 0xd1}: {0, 0, 194, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5, 10},
	}
	scsi := answering{{0x4d, 0}: {0x2f, 0, 0, 8, 0, 0, 3, 4, 0x5d, 0x10, 38}}
	got := fmt.Sprint(ataSMART(ata), scsiSMART(scsi), ataSMART(scsi), scsiSMART(ata))
	for _, want := range []string{
		"(5)/when_failed FAILING_NOW} {Reallocated_Sector_Ct(5)/raw 10000}", "(194)/when_failed In_the_past} {Temperature_Celsius(194)/raw 41}",
		"{health Failure predicted [asc=5d, ascq=10]} {current_drive_temperature 38}", "] [] []",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %s", want, got)
		}
	}
}

func FuzzSMART(f *testing.F) {
	f.Add([]byte{0x2f, 0, 5, 8, 0, 0, 3, 4, 0x5d})
	f.Fuzz(func(t *testing.T, data []byte) {
		drive := answering{{passThrough, 0xd0}: data, {passThrough, 0xd1}: data, {0x4d, 0}: data}
		for _, reading := range append(ataSMART(drive), scsiSMART(drive)...) {
			if reading.Name == "" || reading.Value == "" {
				t.Fatalf("got %q", reading)
			}
		}
	})
}
