package model

import (
	"strings"
	"testing"
)

// The ID goes into a URL's path and a file's name.
func FuzzGlanceID(f *testing.F) {
	const id = "0b7c1b9e-8f6a-4d0c-9a43-6f1f2f7c5a10"
	for location, want := range map[string]string{
		id: id, strings.ToUpper(id): id, "glance://" + id: id, "glance://host/" + id: id, "glance://": "", "http://host/" + id: "", "/" + id: "", id + "/..": "",
	} {
		if got, _ := GlanceID(location); got != want {
			f.Errorf("%q gives %q", location, got)
		}
		f.Add(location)
	}
	f.Fuzz(func(t *testing.T, location string) {
		if got, ok := GlanceID(location); ok != (len(got) == len(id)) || strings.Trim(got, "0123456789abcdef-") != "" {
			t.Errorf("%q gives %q, %t", location, got, ok)
		}
	})
}
