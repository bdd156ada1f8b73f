package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/idplugin"
)

// Plugin is a server's identity plugin. Its AuthToken is empty: servers never return it.
type Plugin struct {
	idplugin.Config
	// ARN is the role that a sign-in names.
	ARN string `json:"roleArn"`
	// Fixed is true when the server's flags or environment set it, so that no request can.
	Fixed bool `json:"fixed"`
}

// Plugin returns the identity plugin that is in force, or fails with iam.NotFound.
func (c *Client) Plugin(ctx context.Context) (Plugin, error) {
	plugin, err := readAhead(ctx, c, func(ctx context.Context) (Plugin, error) {
		plugin, _, err := c.plugin(ctx)
		return plugin, err
	})
	if err == nil && plugin.URL == "" {
		return Plugin{}, iam.Errorf(iam.NotFound, "%s has no identity plugin in force", c.endpoint).
			WithHint("Set one with: rcadm plugin set. MinIO reports it only after a restart.")
	}
	return plugin, err
}

// plugin returns an empty URL if there is none.
func (c *Client) plugin(ctx context.Context) (plugin Plugin, region string, err error) {
	server, err := c.traits(ctx)
	if err != nil {
		return plugin, "", err
	}
	if err := idplugin.CheckSupport(server); err != nil {
		return plugin, "", err
	}
	site, err := c.settings(ctx, wire.PluginSubsystem)
	if err != nil || len(site.settings) == 0 {
		return plugin, site.region, err
	}
	config := site.settings[0].Plugin()
	config.AuthToken = "" // Some releases of MinIO show a variable's.
	return Plugin{config, config.RoleARN(site.region), site.settings[0].Fixed}, site.region, nil
}

func samePlugin(a, b idplugin.Config) bool {
	return a.URL == b.URL && slices.Equal(a.RolePolicies, b.RolePolicies) && a.RoleID == b.RoleID &&
		a.Comment == b.Comment
}

// SetPlugin replaces the identity plugin. Without an AuthToken the old one stays if the URL does,
// and is dropped otherwise, so that it never goes to another address.
func (c *Client) SetPlugin(
	ctx context.Context,
	config idplugin.Config,
	options SettingOptions,
) (Plugin, SettingChange, error) {
	config.RolePolicies = iam.NameSet(config.RolePolicies)
	if err := config.Check(); err != nil {
		return Plugin{}, SettingChange{}, err
	}
	var before Plugin
	var region string
	var stored *StoredSignIns
	err := parallel.All(
		func() (err error) { stored, err = c.StoredSignIns(ctx); return unlessDenied(err) },
		func() (err error) { before, region, err = c.plugin(ctx); return err },
		func() error { return c.checkPoliciesExist(ctx, config.RolePolicies) },
	)
	if err == nil && before.Fixed {
		err = errFixed("the identity plugin")
	}
	if err != nil {
		return Plugin{}, SettingChange{}, err
	}

	setting := wire.PluginSetting(config)
	// The token that a server keeps is that of the stored plugin, which may be waiting for a restart.
	tokenURL := before.URL
	if stored != nil {
		tokenURL = cmp.Or(stored.Plugin, &Plugin{}).URL
	}
	if config.AuthToken == "" && config.URL == tokenURL {
		delete(setting.Values, "auth_token")
	}
	// It is sent even if it equals what is in force: MinIO may hold another for its next start.
	applied, err := c.sendSetting(ctx, wire.SetSettings, setting)
	if errors.Is(err, iam.InvalidInput) {
		err = iam.AsError(err).WithHint("The server itself must reach the plugin. Try it with: rcadm plugin-test")
	}
	if err != nil {
		return Plugin{}, SettingChange{}, err
	}
	changed := !samePlugin(before.Config, config) || config.AuthToken != ""
	after := Plugin{Config: config, ARN: config.RoleARN(region)}
	after.AuthToken = ""
	change, err := c.putInForce(
		ctx,
		SettingChange{Changed: changed, RestartRequired: changed && !applied},
		options,
		func(ctx context.Context) (bool, error) {
			now, _, err := c.plugin(ctx)
			known, roleErr := c.knowsRole(ctx, now.ARN)
			return known && samePlugin(now.Config, config), cmp.Or(err, roleErr)
		},
	)
	change.Effect = before.EffectOfChange(after)
	return after, change, err
}

// EffectOfChange returns a warning if a change of the plugin gives its role another ARN, and so ends sessions.
func (p Plugin) EffectOfChange(after Plugin) string {
	if p.URL == "" || p.RoleARN("") == after.RoleARN("") {
		return ""
	}
	return "the sessions and keys of the plugin's users end with this change, which gives its role another ARN"
}

// RemovePlugin removes the identity plugin, if there is one, and one that waits for a restart.
func (c *Client) RemovePlugin(ctx context.Context, options SettingOptions) (SettingChange, error) {
	before, _, err := c.plugin(ctx)
	if err == nil && before.Fixed {
		err = errFixed("the identity plugin")
	}
	if err != nil {
		return SettingChange{}, err
	}
	applied, err := c.sendSetting(ctx, wire.ResetSettings, wire.Setting{Subsystem: wire.PluginSubsystem})
	if err != nil {
		return SettingChange{}, err
	}
	changed := before.URL != ""
	return c.putInForce(
		ctx,
		SettingChange{Changed: changed, RestartRequired: changed && !applied},
		options,
		func(ctx context.Context) (bool, error) {
			now, _, err := c.plugin(ctx)
			return now.URL == "", err
		},
	)
}
