package federation

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/inventory"
)

// OIDCCommand returns "rcadm oidc".
func OIDCCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("oidc", "Trust the tokens of OpenID providers",
		oidcSetCommand(env), oidcListCommand(env), oidcTestCommand(env), oidcRemoveCommand(env))
}

// providerFlags declares the settings that decide whether a token signs in, and which policies it gets.
func providerFlags(flags *pflag.FlagSet, provider *iam.OpenIDProvider) {
	kit.TextFlag(flags, &provider.ConfigURL, "config-url",
		"the provider's issuer `URL`, or that of its discovery document")
	kit.TextFlag(flags, &provider.ClientID, "client-id", "the audience (aud) that tokens must name")
	kit.NamesFlag(flags, &provider.RolePolicies, "role-policy",
		"give every session these `POLICIES`, and read no claim")
	kit.NamesFlag(flags, &provider.Claims, "claim",
		"read policy names from these `CLAIMS` (default groups,roles; MinIO reads one: groups)")
	kit.TextFlag(flags, &provider.PolicyPrefix, "policy-prefix", "put this before each name in a claim (not on MinIO)")
	kit.NamesFlag(flags, &provider.OtherAudiences, "other-audience",
		"further `AUDIENCES` that a token may name (not on MinIO)")
	kit.TextFlag(flags, &provider.Issuer, "issuer",
		"the issuer `URL` in tokens, if the server reaches the provider at another (not on MinIO)")
	kit.FlagAlias(flags, "claim", "claim-name")
}

type oidcSetOptions struct {
	provider   iam.OpenIDProvider
	setting    client.SettingOptions
	secretFile string
	disabled   bool
}

func oidcSetCommand(env *kit.Env) *cobra.Command {
	var options oidcSetOptions
	command := &cobra.Command{
		Use:   "set NAME --config-url URL --client-id ID",
		Short: "Add or replace an OpenID provider",
		Long: `Add or replace an OpenID provider. A session gets the policies that its token's claims name, or else
those of --role-policy.

With --role-policy, everyone who can get a token for that audience gets the role. For an issuer that serves
anybody, such as GitHub's, GitLab's or Google's, the policies must therefore test jwt:sub in a Condition.`,
		Example: `  rcadm oidc set sso --config-url https://login.example.com/realms/main --client-id storage --restart
  rcadm oidc set ci --config-url https://gitlab.example.com --client-id deploy --role-policy deploy`,
		Args: kit.Takes(1, 1),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.provider.Name = args[0]
			return setProvider(ctx, env, admin, options)
		}),
	}
	flags := command.Flags()
	providerFlags(flags, &options.provider)
	kit.TextFlag(flags, &options.secretFile, "client-secret-file",
		"read the secret for a store's console log-in from this `FILE` (default: keep it)")
	kit.TextFlag(flags, &options.provider.DisplayName, "display-name", "the name on a store's console")
	flags.BoolVar(&options.provider.AnySubject, "any-subject", false,
		"accept everybody who can get a token, even from an issuer that serves anybody")
	flags.BoolVar(&options.disabled, "disabled", false, "keep the setting, and accept no token")
	restartFlag(flags, &options.setting)
	kit.Require(command, "config-url", "client-id")
	return command
}

func setProvider(ctx context.Context, env *kit.Env, admin *client.Client, options oidcSetOptions) (err error) {
	provider := options.provider
	provider.Status = iam.Enabled
	if options.disabled {
		provider.Status = iam.Disabled
	}
	provider.ClientSecret, err = env.Input.TokenFile("client secret", options.secretFile)
	if err != nil {
		return err
	}
	result, err := inventory.SetProvider(ctx, admin, provider, options.setting, env.Now())
	if result.ProviderCredentials != nil {
		reportCredentials(env.UI, result.Name, *result.ProviderCredentials)
	}
	if err != nil {
		return err
	}
	saved, change := result.Provider, result.SettingChange
	return env.UI.Print(ctx, result, func() {
		env.UI.Done(change.Changed, "The provider %s is %s for the audience %s; policies: %s.",
			saved.Name, saved.Status, saved.ClientID, policySource(saved))
		reportRestart(ctx, env.UI, admin, change)
		if saved.ARN != "" {
			env.UI.Fields(roleField(saved.ARN))
		}
	})
}

// policySource says where a provider's sessions get their policies.
func policySource(provider client.Provider) string {
	if len(provider.RolePolicies) > 0 {
		return strings.Join(provider.RolePolicies, ",")
	}
	source := "named in " + strings.Join(provider.Claims, ",")
	if provider.PolicyPrefix != "" {
		source += " after " + provider.PolicyPrefix
	}
	return source
}

func oidcListCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the OpenID providers",
		Example: "  rcadm oidc list",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			providers, restartRequired, err := admin.Providers(ctx)
			if err == nil && len(providers) > 0 {
				err = warnOfForgeableProviders(ctx, env.UI, admin)
			}
			if err != nil {
				return err
			}
			reportRestart(ctx, env.UI, admin, client.SettingChange{RestartRequired: restartRequired})
			return env.UI.Print(ctx, providers, func() { ui.List(env.UI, providers, providerFields) })
		}),
	}
}

func warnOfForgeableProviders(ctx context.Context, out *ui.Printer, admin *client.Client) error {
	names, err := admin.ForgeableProviders(ctx)
	for _, name := range names {
		out.Warn("anybody can sign tokens with the client secret of %s; to replace it, repeat its "+
			"rcadm oidc set with --restart", name)
	}
	return err
}

func providerFields(provider client.Provider) []ui.Field {
	return []ui.Field{
		{Label: "Name", Value: ui.Text(provider.Name)},
		{Label: "Status", Value: ui.Status(provider.Status)},
		{Label: "URL", Value: ui.Text(strings.TrimSuffix(provider.ConfigURL, iam.DiscoveryPath))},
		{Label: "Client id", Value: ui.Text(provider.ClientID)},
		{Label: "Policies", Value: ui.Text(policySource(provider)), Wrap: true},
		{Label: "Role ARN", Value: ui.Text(provider.ARN)},
	}
}

type oidcRemoveOptions struct {
	name     string
	ifExists bool
	setting  client.SettingOptions
}

func oidcRemoveCommand(env *kit.Env) *cobra.Command {
	var options oidcRemoveOptions
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Stop trusting an OpenID provider",
		Example: "  rcadm oidc remove sso --restart",
		Args:    kit.Takes(1, 1),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.name = args[0]
			return removeProvider(ctx, env, admin, options)
		}),
	}
	kit.IfExistsFlag(command.Flags(), &options.ifExists)
	restartFlag(command.Flags(), &options.setting)
	return command
}

func removeProvider(ctx context.Context, env *kit.Env, admin *client.Client, options oidcRemoveOptions) error {
	result, err := inventory.RemoveProvider(ctx, admin, options.name, options.setting, env.Now())
	out, change := env.UI, result.SettingChange
	reportCredentials(out, result.Name, result.ProviderCredentials)
	if err != nil && (!options.ifExists || !errors.Is(err, iam.NotFound)) {
		return err
	}
	return out.Print(ctx, result, func() {
		if change.Changed {
			out.Done(true, "Removed the provider %s.", options.name)
		} else {
			out.Done(false, "There is no provider %s to remove.", options.name)
		}
		reportRestart(ctx, out, admin, change)
	})
}

func reportCredentials(out *ui.Printer, provider string, result inventory.ProviderCredentials) {
	if len(result.DisabledKeys) > 0 {
		out.Note("Disabled the keys of users whom it no longer admits, which would have gone on working: %s",
			strings.Join(result.DisabledKeys, ", "))
	}
	if result.RightsRemain {
		out.Warn("%s", client.DescribeRemainingSessions(provider))
	}
	if len(result.RemainingKeys) > 0 {
		out.Warn("these keys still work, and may be this provider's or another's: %s. "+
			"Stop each of this one's with: rcadm service-account disable KEY", strings.Join(result.RemainingKeys, ", "))
	}
	if result.Unseen != "" {
		out.Warn("some of their keys may go on working: %s. Look as root, over https, with: "+
			"rcadm service-account list --all", result.Unseen)
	}
}
