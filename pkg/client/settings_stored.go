package client

import (
	"context"
	"net/url"
	"reflect"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// StoredSignIns is the providers and the plugin that a server has stored for its next start, without their ARNs.
// Those that its environment sets are not among them.
type StoredSignIns struct {
	Providers []Provider
	// Plugin is nil if there is none.
	Plugin *Plugin
}

// Waiting names the settings that a restart would add or change, given those in force. One that it would only stop is
// left out, since nobody gains by that.
func (s *StoredSignIns) Waiting(inForce []Provider, plugin *Plugin) []string {
	if s == nil {
		return nil
	}
	var titles []string
	for _, stored := range s.Providers {
		listed, _ := providerListing{providers: inForce}.find(stored.Name)
		if stored.Status == iam.Enabled && !listed.Fixed && !reflect.DeepEqual(listed.OpenIDProvider, stored.OpenIDProvider) {
			titles = append(titles, "the provider "+stored.Name)
		}
	}
	if s.Plugin != nil && (plugin == nil || !plugin.Fixed && !samePlugin(plugin.Config, s.Plugin.Config)) {
		titles = append(titles, "the identity plugin")
	}
	return titles
}

// StoredSignIns is for a server whose Providers and Plugin report what is in force. It returns nil for any other,
// where those report what is stored. It needs admin:OBDInfo.
func (c *Client) StoredSignIns(ctx context.Context) (*StoredSignIns, error) {
	return readAhead(ctx, c, c.readStoredSignIns)
}

func (c *Client) readStoredSignIns(ctx context.Context) (*StoredSignIns, error) {
	server, err := c.traits(ctx)
	if err != nil || !server.Settings.ProvidersAsText {
		return nil, err
	}
	report, err := get(ctx, c, wire.GetHealthReport, url.Values{"minioconfig": {"true"}})
	if err != nil {
		return nil, err
	}
	settings, err := wire.StoredSettings(report)
	if err != nil {
		return nil, iam.Errorf(iam.UnexpectedReply, "%s did not report its stored settings: %w", c.endpoint, err)
	}
	stored := &StoredSignIns{}
	for _, setting := range settings {
		provider, plugin := setting.Provider(server), setting.Plugin()
		switch {
		case setting.Subsystem == wire.OpenIDSubsystem && provider.ConfigURL != "":
			listed := describeProvider(provider, "", false)
			stored.Providers = append(stored.Providers, Provider{OpenIDProvider: listed.OpenIDProvider})
		case setting.Subsystem == wire.PluginSubsystem && plugin.URL != "":
			plugin.AuthToken = ""
			stored.Plugin = &Plugin{Config: plugin}
		}
	}
	return stored, nil
}
