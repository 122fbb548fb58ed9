package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// A version is the minor part of an API version 1.N. Those that gate a field
// or a route are written as numbers in its table.
const (
	minVersion = 1
	maxVersion = 115

	availableState  = 2
	nodeNames       = 5
	fieldSelection  = 8
	enrollState     = 11
	inspectWait     = 39
	detailParameter = 43
	noJSONSuffix    = 91
	patchEscapes    = 98
	groupNetworks   = 102
	runbookTraits   = 112
)

const versionHeader = "X-OpenStack-Ironic-API-Version"

func versionText(version int) string { return "1." + strconv.Itoa(version) }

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
	major, minor := 1, minVersion
	switch {
	case strings.EqualFold(asked, "latest"), strings.HasPrefix(c.request.URL.Path, "/ingot/"):
		minor = maxVersion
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
	h["X-OpenStack-Ironic-API-Minimum-Version"] = []string{versionText(minVersion)}
	h["X-OpenStack-Ironic-API-Maximum-Version"] = []string{versionText(maxVersion)}
	if major != 1 || minor < minVersion || minor > maxVersion {
		c.protocolError(http.StatusNotAcceptable, fmt.Sprintf(
			"Version %d.%d was requested but is not supported by this service. The supported version range is: [%s, %s].",
			major, minor, versionText(minVersion), versionText(maxVersion)))
		return false
	}
	c.version = minor
	if minor >= 107 {
		h["X-Openstack-Request-Id"] = []string{c.id}
	}
	h[versionHeader] = []string{versionText(minor)}
	return true
}

// needs returns an error if the call's version is too old for something.
func (c *call) needs(since int, what string) error {
	if c.version >= since {
		return nil
	}
	return model.NotAcceptable.Errorf("%s needs API version %s or later; the request used %s.", what, versionText(since), versionText(c.version))
}
