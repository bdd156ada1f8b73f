package client

import (
	"context"
	"net/url"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

const directoryTopic = "directory"

// learnDirectory records whether the server has an LDAP directory, for this run and as a hint for the next.
func (c *Client) learnDirectory(has bool) {
	if known := c.directory.Swap(&has); known != nil && *known == has {
		return
	}
	switch had := c.hadDirectory(); {
	case has && !had:
		c.endpoint.KeepHints(directoryTopic, []string{"ldap"})
	case !has && had:
		c.endpoint.KeepHints(directoryTopic, nil)
	}
}

// hadDirectory reports whether the server had a directory when a run last found out.
func (c *Client) hadDirectory() bool {
	server := c.likelyTraits()
	return server != nil && server.Federation.Directory && len(c.endpoint.Hints(directoryTopic)) > 0
}

// expectDirectoryUser starts the reads that User would otherwise make only once it had found the directory.
func (c *Client) expectDirectoryUser(ctx context.Context, name string) {
	if c.directory.Load() == nil {
		c.readEarly(ctx, wire.Route(wire.GetGroup), url.Values{"group": {probeGroup}})
	}
	login := iam.LikelyLogin(name)
	c.ReadEarly(ctx, func() { _, _ = c.findInDirectory(ctx, name) })
	c.ReadEarly(ctx, func() { _, _ = c.findInDirectory(ctx, login) })
	c.ReadEarly(ctx, func() { _, _ = c.ldapMappings(ctx, []string{name}, []string{login}) })
}
