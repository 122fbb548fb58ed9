package main

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/ingot-metal/ingot/internal/lab"
)

//go:embed guide.tmpl
var guideTemplate string

// guide tells a person all that it takes to enrol and deploy the lab's hosts.
func guide(l *lab.Lab, url string) (string, error) {
	t, err := template.New("guide").Funcs(template.FuncMap{
		"quote": func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" },
	}).Parse(guideTemplate)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, struct {
		*lab.Lab
		URL string
	}{l, url})
	return text.String(), err
}
