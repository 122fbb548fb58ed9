package main

import (
	_ "embed"
	"net/netip"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/ingot-metal/ingot/internal/lab"
)

//go:embed guide.tmpl
var guideTemplate string

// guide tells a person all that it takes to enrol and deploy the lab's hosts.
// The addresses are on the host, with one for the SSH of each machine.
func guide(l *lab.Lab, image string, api netip.AddrPort, ssh []netip.AddrPort) (string, error) {
	if image != "" {
		absolute, err := filepath.Abs(image)
		if err != nil {
			return "", err
		}
		image = absolute
	}
	t, err := template.New("guide").Funcs(template.FuncMap{
		"quote": func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" },
	}).Parse(guideTemplate)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, struct {
		*lab.Lab
		URL, OwnImage string
		SSH           []netip.AddrPort
	}{l, "http://" + api.String(), image, ssh})
	return text.String(), err
}
