// Package trial tries a federated sign-in before anybody depends on it: an OpenID token against its provider,
// or an identity plugin against a token. Each trial reports a list of checks, with a fix for each that fails.
package trial

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/openid"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/checklist"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Token is a trial of an OpenID token. The token is sent nowhere.
type Token struct {
	Token string
	// Transport reaches the provider. Nil trusts the system's certificates.
	Transport http.RoundTripper
	Now       time.Time
}

// TokenReport says whether a token would sign in, and with which policies.
type TokenReport struct {
	Passed   bool           `json:"passed"`
	Provider string         `json:"provider"`
	Policies []string       `json:"policies"`
	Checks   checklist.List `json:"checks"`
}

// tokenSetting is what a server would judge a token by.
type tokenSetting struct {
	server    *backend.Server
	providers []iam.OpenIDProvider
	// name, unless empty, is the one of them that is tried.
	name string
	// restartPending means that the server still runs with older providers than these.
	restartPending bool
	// policies is the server's policies by name, or empty if they are not known.
	policies map[string]*policy.Document
	// groupClaims holds each provider's client.Provider.GroupClaims, and groupPolicies each enabled group's policies.
	groupClaims, groupPolicies map[string][]string
	// groupsHidden means that the caller may not read those groups.
	groupsHidden bool
}

// OnProvider tries the token as the given kind of server would if it had this provider. It needs no server.
func (t Token) OnProvider(ctx context.Context, server *backend.Server, given iam.OpenIDProvider) (TokenReport, error) {
	given.Name, given.Status = cmp.Or(given.Name, iam.DefaultProvider), iam.Enabled
	if err := given.Check(); err != nil {
		return TokenReport{}, err
	}
	return t.run(ctx, tokenSetting{server: server, providers: []iam.OpenIDProvider{given.WithDefaults(server)}})
}

// OnServer tries the token against a server's provider of that name or, with no name, the one that fits the token.
func (t Token) OnServer(ctx context.Context, admin *client.Client, name string) (TokenReport, error) {
	providers, restartPending, err := admin.Providers(ctx)
	if err != nil {
		return TokenReport{}, err
	}
	setting := tokenSetting{name: name, restartPending: restartPending, policies: map[string]*policy.Document{}}
	for _, provider := range providers {
		setting.providers = append(setting.providers, provider.OpenIDProvider)
	}
	// The name is not repeated, since it may be the token, given by mistake.
	if name != "" && !slices.ContainsFunc(setting.providers, setting.tries) {
		return TokenReport{}, iam.Errorf(iam.NotFound, "there is no such provider")
	}
	setting.server, err = admin.Server(ctx)
	if err != nil {
		return TokenReport{}, err
	}
	policies, err := admin.Policies(ctx)
	if err != nil && !errors.Is(err, iam.AccessDenied) {
		return TokenReport{}, err
	}
	for _, named := range policies {
		setting.policies[named.Name] = named.Document
	}
	if err := setting.readGroups(ctx, admin, providers); err != nil {
		return TokenReport{}, err
	}
	return t.run(ctx, setting)
}

// readGroups reads the server's groups, if a token of one of the providers can name them.
func (s *tokenSetting) readGroups(ctx context.Context, admin *client.Client, providers []client.Provider) error {
	s.groupClaims, s.groupPolicies = map[string][]string{}, map[string][]string{}
	for _, provider := range providers {
		if len(provider.GroupClaims) > 0 {
			s.groupClaims[provider.Name] = provider.GroupClaims
		}
	}
	if len(s.groupClaims) == 0 {
		return nil
	}
	groups, err := admin.Groups(ctx)
	for _, group := range groups {
		if group.Status == iam.Enabled {
			s.groupPolicies[group.Name] = group.Policies
		}
	}
	s.groupsHidden = errors.Is(err, iam.AccessDenied)
	if s.groupsHidden {
		s.groupPolicies = nil
		return nil
	}
	return err
}

func (t Token) run(ctx context.Context, setting tokenSetting) (TokenReport, error) {
	report := TokenReport{Policies: []string{}}
	token, err := openid.Parse(t.Token)
	if err != nil {
		fix := cmp.Or(iam.AsError(err).Hint, "Use the provider's ID token; an access token may be opaque.")
		report.Checks = checklist.List{checklist.Failed("token", "%v", err).WithFix("%s", fix)}
		return report, nil
	}
	provider := setting.choose(token, t.Transport)
	if disabled := setting.disabledFor(token, provider); disabled != "" {
		report.Checks = checklist.List{checklist.Failed("setting", "the provider %s is disabled", disabled).
			WithFix("Enable it with rcadm oidc set.")}
		return report, nil
	}
	report.Checks = checklist.List{setting.check(provider)}
	if provider == nil {
		return report, nil
	}
	policies, grantChecks := setting.grant(provider, token)
	report.Provider = provider.Name
	report.Checks = slices.Concat(report.Checks, provider.Verify(ctx, setting.server, token, t.Now), grantChecks)
	report.Passed = report.Checks.Passed()
	if report.Passed {
		report.Policies = policies
	}
	return report, ctx.Err()
}

func (s tokenSetting) tries(provider iam.OpenIDProvider) bool {
	return s.name == "" || provider.Name == s.name
}

// choose returns the provider by which the server would judge a token, or nil.
func (s tokenSetting) choose(token *openid.Token, transport http.RoundTripper) *openid.Provider {
	var all, tried []*openid.Provider
	for _, config := range s.providers {
		provider := openid.NewProvider(config, transport)
		provider.AnyIssuer = s.server.Federation.IgnoresIssuer
		provider.GroupClaims, provider.GroupPolicies = s.groupClaims[config.Name], s.groupPolicies
		all = append(all, provider)
		if s.tries(config) {
			tried = append(tried, provider)
		}
	}
	chosen := openid.Choose(tried, token, "")
	if chosen != nil && s.server.Federation.SharesProviderKeys {
		chosen.SharesKeysWith = slices.DeleteFunc(all, func(other *openid.Provider) bool {
			return other == chosen || other.Status != iam.Enabled
		})
	}
	return chosen
}

// disabledFor names a disabled provider that is the token's audience, unless the chosen one is that too.
func (s tokenSetting) disabledFor(token *openid.Token, chosen *openid.Provider) string {
	if chosen != nil && slices.Contains(token.Clients(), chosen.ClientID) {
		return ""
	}
	for _, provider := range s.providers {
		if s.tries(provider) && provider.Status == iam.Disabled && slices.Contains(token.Clients(), provider.ClientID) {
			return provider.Name
		}
	}
	return ""
}

func (s tokenSetting) check(provider *openid.Provider) checklist.Check {
	const name = "setting"
	switch {
	case provider == nil:
		return checklist.Failed(name, "no enabled provider is in force").
			WithFix("Add one with rcadm oidc set. MinIO reports it only after a restart.")
	case s.restartPending:
		return checklist.Warned(name, "the provider %s is tried as it is stored, "+
			"and the server still runs with older settings", provider.Name).WithFix("Restart the server.")
	case s.groupsHidden && len(provider.GroupClaims) > 0:
		return checklist.Warned(name, "the provider %s is tried without the server's groups, "+
			"whose policies a token gets if it names one", provider.Name).WithFix("Sign in with admin:ListGroups.")
	default:
		return checklist.Passed(name, "the provider %s, as %s reads it", provider.Name, s.server.Title())
	}
}

// grant returns the policies that the token would get, and the checks that lead to them.
func (s tokenSetting) grant(provider *openid.Provider, token *openid.Token) ([]string, checklist.List) {
	exists := func(name string) bool {
		_, found := s.policies[name]
		return found || len(s.policies) == 0
	}
	policies, checks := provider.Grant(s.server, token, exists)
	last := &checks[len(checks)-1]
	if len(s.policies) == 0 && last.Status == checklist.Pass {
		*last = checklist.Warned(last.Name, "the token asks for %s; which of them exist is not known",
			strings.Join(policies, ", ")).WithFix("Test against a server whose policies you may list.")
	}
	verdict := s.decideSignIn(provider, token, policies)
	if verdict.Reason == iam.ReasonExplicitDeny && s.server.Catalog.Actions.Has(signInAction) {
		*last = checklist.Failed(last.Name, "%s is refused: %s", signInAction, verdict).
			WithFix("Leave that action out of the Deny if this token is to sign in.")
	}
	if err := s.checkSubjects(provider); err != nil {
		*last = checklist.Failed(last.Name, "%v", err).WithFix("%s", iam.AsError(err).Hint).WithRemedyOf(err)
	}
	return policies, checks
}

// checkSubjects returns why the server refuses every token of a provider that would admit strangers, or nil.
func (s tokenSetting) checkSubjects(provider *openid.Provider) error {
	if !s.server.Federation.ChecksSubjects || len(s.policies) == 0 {
		return nil
	}
	lookup := func(name string) *policy.Document { return s.policies[name] }
	return access.CheckSubjects(s.server, provider.OpenIDProvider, lookup)
}

const signInAction = "sts:AssumeRoleWithWebIdentity"

// decideSignIn leaves undecided what depends on the request, such as a limit on the session's length.
func (s tokenSetting) decideSignIn(provider *openid.Provider, token *openid.Token, policies []string) iam.Verdict {
	signIn := &iam.Federation{Policies: policies, Claims: map[string][]string{}}
	for name, value := range token.Claims {
		signIn.Claims[name] = wire.ClaimTexts(value)
	}
	session := iam.Credential{Type: iam.TypeSession, User: provider.UserName(token), Federation: signIn}
	request := iam.Request{Action: signInAction, DenyOnly: true, Partial: true}
	return iam.Decide(s.server, &iam.State{Policies: s.policies}, session, request)
}
