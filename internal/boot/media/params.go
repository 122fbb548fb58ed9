// Package media makes what a machine reads while it boots: boot loaders,
// their scripts, ISO images and config drives. It also checks the users' text
// that goes into them.
package media

import (
	"net/url"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// MaxKernelParams is the longest kernel command line, in bytes. Linux keeps
	// 2,047, and the boot script adds a few parameters of its own.
	MaxKernelParams = 1984
	// MaxURL is the longest URL of a boot file or config drive, in bytes.
	MaxURL = 8192
)

// CheckKernelParams refuses a command line that iPXE would not hand to the
// kernel as it is. The error is of kind model.Invalid and never quotes the
// line, which may hold a token.
func CheckKernelParams(params string) error {
	if len(params) > MaxKernelParams {
		return model.Invalid.Errorf("the kernel parameters are %d bytes long; the limit is %d", len(params), MaxKernelParams)
	}
	if found := scriptSyntax(params); found != "" {
		return model.Invalid.Errorf("kernel parameters may not contain %s", found)
	}
	return nil
}

// CheckBootURL refuses anything but an http(s) URL that is one plain word to
// iPXE. The error is of kind model.Invalid and never quotes the URL.
func CheckBootURL(address string) error {
	if err := checkHTTPURL(address); err != nil {
		return err
	}
	if found := scriptSyntax(address); found != "" {
		return model.Invalid.Errorf("the URL may not contain %s", found)
	}
	return nil
}

func checkHTTPURL(address string) error {
	if len(address) > MaxURL {
		return model.Invalid.Errorf("the URL is %d bytes long; the limit is %d", len(address), MaxURL)
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.Contains(address, " ") {
		return model.Invalid.Errorf("expected an http or https URL with a host and no spaces")
	}
	return nil
}

// scriptSyntax describes the first thing in text that means something to iPXE,
// or returns "". iPXE has no quoting, so such text cannot be escaped. Its
// operators count only as whole words, which leaves "ds=nocloud;s=URL" usable.
func scriptSyntax(text string) string {
	for _, b := range []byte(text) {
		switch {
		case b < ' ' || b == 0x7f:
			return "a line break, a tab or another control character"
		case b > 0x7f:
			return "characters outside ASCII"
		case b == '\\':
			return "a backslash"
		}
	}
	if strings.Contains(text, "${") {
		return `"${", which iPXE expands`
	}
	for word := range strings.FieldsSeq(text) {
		switch {
		case word == "||" || word == "&&" || word == ";":
			return `"` + word + `" as a word, which ends an iPXE command`
		case word[0] == '#':
			return `a word that starts with "#", which iPXE takes for a comment`
		}
	}
	return ""
}
