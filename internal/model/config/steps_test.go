package config

import "testing"

func TestADisallowedStepMustBeWellFormed(t *testing.T) {
	for value, want := range map[string]Verdict{
		"bios.factory_reset, raid.delete_configuration": Honoured, "": Honoured,
		"factory_reset": Refused, "bois.factory_reset": Refused, "['bios.factory_reset']": Refused, "bios.a raid.b": Refused,
	} {
		_, findings, err := Check(nil, []string{"OS_API__DISALLOW_CLEAN_STEPS=" + value})
		if err != nil || len(findings) != 1 || findings[0].Verdict != want {
			t.Errorf("%q: got %v, %v; want %s", value, findings, err, want)
		}
	}
}
