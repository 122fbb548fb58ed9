package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

// The versions that changed how requests are read. Those that gate one route
// are written as numbers where it is declared.
const (
	fieldSelection  = 8
	detailParameter = 43
	noJSONSuffix    = 91
	patchEscapes    = 98
)

const versionHeader = "X-OpenStack-Ironic-API-Version"

// negotiate sets the call's version, or answers 406 and returns false.
func (c *call) negotiate() bool {
	asked := c.request.Header.Get(versionHeader)
	for entry := range strings.SplitSeq(c.request.Header.Get("OpenStack-API-Version"), ",") {
		if service, version, _ := strings.Cut(strings.TrimSpace(entry), " "); strings.EqualFold(service, "baremetal") {
			asked = strings.TrimSpace(version)
		}
	}
	h := c.Header()
	h["Openstack-Request-Id"] = []string{c.id}
	major, minor := 1, schema.MinVersion
	switch {
	case strings.EqualFold(asked, "latest"), strings.HasPrefix(c.request.URL.Path, "/ingot/"):
		minor = schema.MaxVersion
	case asked != "":
		first, second, _ := strings.Cut(asked, ".")
		var errMajor, errMinor error
		major, errMajor = strconv.Atoi(first)
		minor, errMinor = strconv.Atoi(second)
		if errMajor != nil || errMinor != nil {
			c.protocolError(http.StatusNotAcceptable, "Invalid value for the "+versionHeader+" header.")
			return false
		}
	}
	// The keys are set directly to keep Ironic's letter case.
	h["X-OpenStack-Ironic-API-Minimum-Version"] = []string{schema.VersionText(schema.MinVersion)}
	h["X-OpenStack-Ironic-API-Maximum-Version"] = []string{schema.VersionText(schema.MaxVersion)}
	if major != 1 || minor < schema.MinVersion || minor > schema.MaxVersion {
		c.protocolError(http.StatusNotAcceptable, fmt.Sprintf(
			"Version %d.%d was requested but is not supported by this service. The supported version range is: [%s, %s].",
			major, minor, schema.VersionText(schema.MinVersion), schema.VersionText(schema.MaxVersion)))
		return false
	}
	c.version = minor
	if minor >= 107 {
		h["X-Openstack-Request-Id"] = []string{c.id}
	}
	h[versionHeader] = []string{schema.VersionText(minor)}
	return true
}

// needs returns an error if the call's version is too old for something.
func (c *call) needs(since int, what string) error { return c.view().Needs(since, what) }
