package flow

import (
	"net/url"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// addImageLogin gives the agent the image server's login, unless it could reach
// another host: whoever may deploy chooses the URLs, and ironic-python-agent
// sends the login for the checksum file too.
func (j *job) addImageLogin(image *proto.ImageInfo) {
	c := j.Config.Deploy
	if c.ImageAuth != "http_basic" || len(image.Authorization) > 0 {
		return
	}
	for _, location := range append([]string{image.Checksum, image.HashValue}, image.URLs...) {
		if !strings.Contains(location, "://") {
			continue
		}
		u, err := url.Parse(location)
		if err != nil {
			return
		}
		isOrigin := func(server string) bool {
			return strings.EqualFold(strings.TrimRight(server, "/"), u.Scheme+"://"+u.Host)
		}
		// A node's owner chooses its proxy.
		if image.Proxies[u.Scheme] != "" || !slices.ContainsFunc(c.ImageServers, isOrigin) {
			return
		}
	}
	image.AuthStrategy, image.User, image.Password = c.ImageAuth, c.ImageUser, c.ImagePassword
	j.Conceal(c.ImagePassword)
}
