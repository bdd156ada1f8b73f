package client

import (
	"cmp"
	"context"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Provider is an OpenID provider that a server trusts. Its ClientSecret is empty: servers never return it.
type Provider struct {
	iam.OpenIDProvider
	// ARN is empty for a provider that reads claims.
	ARN string `json:"roleArn"`
	// Fixed is true when the server's flags or environment set it, so that no request can.
	Fixed bool `json:"fixed"`
	// GroupClaims are the claims by which a token names the server's own groups, whose policies it then gets instead.
	// A provider with a role has them only if something other than SetProvider set it.
	GroupClaims []string `json:"-"`
}

// providerListing is the providers, with what a change of one must know.
type providerListing struct {
	server    *backend.Server
	providers []Provider
	region    string
	// stored is RustFS's own form of each, and pending says that it has not yet restarted with them.
	stored  map[string]wire.ProviderConfig
	pending bool
}

func (l providerListing) find(name string) (Provider, bool) {
	if i := slices.IndexFunc(l.providers, func(p Provider) bool { return p.Name == name }); i >= 0 {
		return l.providers[i], true
	}
	return Provider{}, false
}

// Providers returns the OpenID providers, sorted by name. MinIO reports those in force, and RustFS those
// that it will have after a restart; restartRequired says that RustFS still runs with others.
func (c *Client) Providers(ctx context.Context) (providers []Provider, restartRequired bool, err error) {
	listing, err := readAhead(ctx, c, c.providers)
	return listing.providers, listing.pending, err
}

func (c *Client) providers(ctx context.Context) (listing providerListing, err error) {
	if listing.server, err = c.traits(ctx); err != nil {
		return listing, err
	}
	var site siteSettings
	if listing.server.Settings.ProvidersAsText {
		site, err = c.settings(ctx, wire.OpenIDSubsystem)
	} else {
		var list wire.ProviderList
		list, err = get(ctx, c, wire.ListProviders, url.Values{wire.OwnFieldsParameter: {"true"}})
		listing.stored, listing.pending = map[string]wire.ProviderConfig{}, list.RestartRequired
		for _, view := range list.Providers {
			setting := view.Setting(view.Name)
			setting.Fixed = !view.Editable
			site.settings, listing.stored[view.Name] = append(site.settings, setting), view.ProviderConfig
		}
	}
	listing.providers, listing.region = []Provider{}, site.region
	for _, setting := range site.settings {
		if provider := setting.Provider(listing.server); provider.ConfigURL != "" {
			listed := describeProvider(provider, site.region, setting.Fixed)
			listed.GroupClaims = setting.GroupClaims(listing.server)
			listing.providers = append(listing.providers, listed)
		}
	}
	slices.SortFunc(listing.providers, func(a, b Provider) int { return strings.Compare(a.Name, b.Name) })
	return listing, err
}

// describeProvider spells a provider the same whichever server holds it.
func describeProvider(provider iam.OpenIDProvider, region string, fixed bool) Provider {
	provider.ClientSecret = ""
	provider.ConfigURL = provider.DiscoveryURL()
	provider.Status = cmp.Or(provider.Status, iam.Enabled)
	provider.RolePolicies = iam.NameSet(provider.RolePolicies)
	provider.Claims = iam.NameSet(provider.Claims)
	provider.OtherAudiences = iam.NameSet(provider.OtherAudiences)
	// RustFS fills in the name.
	provider.DisplayName = cmp.Or(provider.DisplayName, provider.Name)
	return Provider{OpenIDProvider: provider, ARN: provider.RoleARN(region), Fixed: fixed}
}

// providersBeforeChange lists the providers before a change to one of them, and refuses a change that cannot be made.
func (c *Client) providersBeforeChange(
	ctx context.Context,
	name string,
	options SettingOptions,
) (providerListing, error) {
	if err := iam.CheckLabel("provider name", name); err != nil {
		return providerListing{}, err
	}
	if name == "_" {
		return providerListing{}, iam.Errorf(
			iam.InvalidInput,
			"the provider that MinIO calls _ is named %s here",
			iam.DefaultProvider,
		)
	}
	listing, err := c.providers(ctx)
	before, _ := listing.find(name)
	switch {
	case err != nil:
	case before.Fixed:
		err = errFixed("the provider " + name)
	case options.Restart:
		err = CheckRestart(listing.server)
	}
	return listing, err
}

// SetProvider adds or replaces an OpenID provider, after applying WithDefaults. An empty ClientSecret keeps the old
// one, unless it is among the ForgeableProviders.
func (c *Client) SetProvider(
	ctx context.Context,
	provider iam.OpenIDProvider,
	options SettingOptions,
) (Provider, SettingChange, error) {
	if err := provider.Check(); err != nil {
		return Provider{}, SettingChange{}, err
	}
	var listing providerListing
	var stored *StoredSignIns
	var forgeable []string
	err := parallel.All(
		func() (err error) { listing, err = c.providersBeforeChange(ctx, provider.Name, options); return err },
		func() error { return c.checkPoliciesExist(ctx, provider.RolePolicies) },
		func() (err error) { stored, err = c.StoredSignIns(ctx); return unlessDenied(err) },
		func() (err error) { forgeable, err = c.ForgeableProviders(ctx); return err },
	)
	if err == nil {
		others := slices.Concat(listing.providers, cmp.Or(stored, &StoredSignIns{}).Providers)
		err = c.checkAdmitsNoStrangers(ctx, listing.server, provider, others)
	}
	if err != nil {
		return Provider{}, SettingChange{}, err
	}
	before, isInForce := listing.find(provider.Name)
	isForgeable := slices.Contains(forgeable, provider.Name)
	mayBecomeForgeable := listing.server.Federation.ClientSecretSignsTokens && !isInForce
	if provider.ClientSecret == "" && (isForgeable || mayBecomeForgeable) {
		waiting, err := c.lastStoredSecret(ctx, listing.server, provider.Name)
		switch {
		case err != nil:
			return Provider{}, SettingChange{}, err
		case waiting == placeholderSecret, waiting == "" && isForgeable:
			provider.ClientSecret = iam.NewSecret()
		case isForgeable:
			// A real secret waits for a restart, and a console may need it.
			provider.ClientSecret = waiting
		}
	}
	after := ProviderOn(listing.server, listing.region, provider)
	change := SettingChange{Changed: !reflect.DeepEqual(before, after) || provider.ClientSecret != ""}
	desired := after.OpenIDProvider
	desired.ClientSecret = provider.ClientSecret
	if err := c.CheckProvider(listing.server, desired, listing.providers); err != nil && change.Changed {
		return Provider{}, SettingChange{}, err
	}

	if listing.server.Settings.ProvidersAsText {
		change.RestartRequired, err = change.Changed, c.setProviderAsText(ctx, desired)
	} else if change.RestartRequired = listing.pending; change.Changed {
		change.RestartRequired, err = c.putProvider(ctx, listing, desired)
	}
	if err != nil {
		return Provider{}, SettingChange{}, err
	}
	change, err = c.putInForce(ctx, change, options, func(ctx context.Context) (bool, error) {
		listing, err := c.providers(ctx)
		now, _ := listing.find(provider.Name)
		known, roleErr := c.knowsRole(ctx, now.ARN)
		return (known || now.Status == iam.Disabled) && reflect.DeepEqual(now, after), cmp.Or(err, roleErr)
	})
	change.Effect = before.EffectOfChange(listing.server, after)
	return after, change, err
}

// setProviderAsText serves MinIO.
func (c *Client) setProviderAsText(ctx context.Context, provider iam.OpenIDProvider) error {
	setting := wire.MinIOProviderSetting(provider)
	_, err := c.sendSetting(ctx, wire.SetSettings, setting)
	// MinIO demands a secret, and accepts the tokens that are signed with it, so nobody must know this one.
	// Its complaint is the one sign that it holds none to keep.
	if err != nil && strings.Contains(err.Error(), "'client_secret' is not optional") {
		setting.Values["client_secret"] = iam.NewSecret()
		_, err = c.sendSetting(ctx, wire.SetSettings, setting)
	}
	return err
}

// putProvider serves RustFS and the bundled server.
func (c *Client) putProvider(
	ctx context.Context,
	listing providerListing,
	provider iam.OpenIDProvider,
) (restartRequired bool, err error) {
	old, existed := listing.stored[provider.Name]
	config := wire.ProviderConfigOf(provider)
	config.ConsoleLogin = old.ConsoleLogin
	if !existed {
		// RustFS 1.0.0-beta.8 takes this claim for the name of a local user, or of root. Its default,
		// preferred_username, is one that people can often choose.
		config.UsernameClaim = "sub"
	}
	config.HideFromUI = config.HideFromUI || c.mustHideFromConsole(ctx, listing.server, config)
	reply, err := call(ctx, c, wire.PutProvider.For(provider.Name), nil, config)
	if err != nil && strings.Contains(err.Error(), "outbound URL") {
		err = iam.AsError(err).WithHint(privateProviderAdvice)
	}
	if err != nil || provider.Issuer == "" {
		return reply.RestartRequired, err
	}
	// RustFS 1.0.0-beta.8 drops the issuer without a word.
	if listing, err = c.providers(ctx); err != nil || listing.stored[provider.Name].Issuer != "" {
		return reply.RestartRequired, err
	}
	if existed {
		err = send(ctx, c, wire.PutProvider.For(provider.Name), nil, old)
	} else {
		err = send(ctx, c, wire.RemoveProvider.For(provider.Name), nil, wire.None{})
	}
	return false, cmp.Or(
		err,
		error(iam.Errorf(iam.Unsupported, "this release of RustFS cannot be given an issuer; the change was undone")),
	)
}

// mustHideFromConsole reports whether the provider has no log-in page, and so works only while it is hidden from
// the web console. The server fetches the discovery document itself, since only it may be able to reach the provider.
func (c *Client) mustHideFromConsole(ctx context.Context, server *backend.Server, config wire.ProviderConfig) bool {
	if !server.Federation.HidesWorkloadIssuers {
		return false
	}
	config.HideFromUI = true
	// Any failure leaves the provider as it is: it may be down, or the release may know no such issuers.
	found, err := call(ctx, c, wire.ValidateProvider, nil, config)
	return err == nil && found.Valid && found.AuthorizationEndpoint == ""
}

// RemoveProvider removes an OpenID provider, or fails with iam.NotFound.
func (c *Client) RemoveProvider(ctx context.Context, name string, options SettingOptions) (SettingChange, error) {
	listing, err := c.providersBeforeChange(ctx, name, options)
	if err != nil {
		return SettingChange{}, err
	}
	_, listed := listing.find(name)
	missing := iam.Errorf(iam.NotFound, "there is no provider %q", name).WithHint("See them with: rcadm oidc list")
	if !listing.server.Settings.ProvidersAsText {
		if !listed {
			return SettingChange{}, missing
		}
		reply, err := get(ctx, c, wire.RemoveProvider.For(name), nil)
		return SettingChange{Changed: err == nil, RestartRequired: reply.RestartRequired}, err
	}

	// MinIO lists what is in force and removes what is stored; between restarts a provider can be either alone.
	_, err = c.sendSetting(ctx, wire.ResetSettings, wire.ProviderSetting(name))
	stored := err == nil && (listed || name != iam.DefaultProvider)
	switch {
	case err != nil && !strings.Contains(err.Error(), "already deleted"):
		return SettingChange{}, err
	case !stored && !listed:
		return SettingChange{}, missing
	}
	return c.putInForce(
		ctx,
		SettingChange{Changed: stored, RestartRequired: listed},
		options,
		func(ctx context.Context) (bool, error) {
			listing, err := c.providers(ctx)
			_, still := listing.find(name)
			return !still, err
		},
	)
}
