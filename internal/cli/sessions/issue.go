package sessions

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/cli/config"
	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/sessioncache"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/sts"
)

// request is everything that shapes a session.
type request struct {
	server client.Config
	// flow is empty for AssumeRole.
	flow    config.Flow
	token   proof
	roleARN string
	// login is set for LDAP, whose token is the password.
	login    string
	duration time.Duration
	policy   *policy.Document
	// mfaCode and askMFACode are no part of the cache's key: a cached session saves asking for another code.
	mfaCode    string
	askMFACode func(context.Context) (string, error)
}

func (r request) provider() aws.CredentialsProvider {
	token := r.token.source
	switch r.flow {
	case config.WebIdentity:
		return sts.WebIdentity{
			Server: r.server, Token: token, RoleARN: r.roleARN, Duration: r.duration, Policy: r.policy,
		}
	case config.CustomToken:
		return sts.CustomToken{
			Server: r.server, Token: token, RoleARN: r.roleARN, Duration: r.duration, Policy: r.policy,
		}
	case config.LDAP:
		return sts.LDAP{Server: r.server, Login: r.login, Password: token, Duration: r.duration, Policy: r.policy}
	default:
		return sts.AssumeRole{
			Server: r.server, Duration: r.duration, Policy: r.policy, MFACode: r.mfaCode, AskMFACode: r.askMFACode,
		}
	}
}

// getSession gets a session, and prints it, saves it or runs a command with it.
func getSession(ctx context.Context, env *kit.Env, options sessionOptions) error {
	source, err := env.Settings.Source()
	if err != nil {
		return err
	}
	wanted, err := newRequest(ctx, env, options, source)
	if err != nil {
		return err
	}
	admin, err := client.New(wanted.server)
	if err != nil {
		return err
	}
	if wanted.policy, err = options.policy.Document(ctx, env.Input, admin); err != nil {
		return err
	}
	if options.policy.SuitsServer() {
		// That has found out which server this is, so the request for the session need not.
		if wanted.server.Dialect, err = admin.Product(ctx); err != nil {
			return err
		}
	}
	wanted.mfaCode = options.mfaCode
	if env.Input.CanAsk() {
		wanted.askMFACode = func(context.Context) (string, error) { return env.Input.AskSecret("One-time code") }
	}
	if err := options.destination.Reserve(ctx, admin); err != nil {
		return err
	}
	saved, err := options.destination.Open(secretfile.Owner{})
	if err != nil {
		return err
	}
	if err := options.destination.CheckTakesSession(saved.Held); err != nil {
		return err
	}
	if len(options.child) > 0 || options.destination.NeedsRegion() {
		// The client keeps the answer, and reports a failure when it is asked again below.
		go func() { _, _ = admin.Region(ctx) }()
	}
	var issued aws.Credentials
	// An AWS SDK runs a credential process for every command, so only that format is cached.
	if env.Output.CredentialFormat == secretfile.CredentialProcess && !options.noCache && env.ServedFolder == "" {
		issued, err = wanted.issueUnlessCached(ctx, env)
	} else {
		if wanted.policy.HasDeny() {
			go func() { _, _ = admin.Product(ctx) }() // So that the warning below costs no round trip of its own.
		}
		if issued, err = wanted.issue(ctx, env); err == nil {
			options.policy.WarnOfWeakDenies(ctx, env.UI, admin, wanted.policy)
		}
	}
	if err != nil {
		return err
	}
	credentials := secretfile.Credentials{
		Expiration: &issued.Expires,
		AccessKey:  issued.AccessKeyID, SecretKey: issued.SecretAccessKey, SessionToken: issued.SessionToken,
	}
	if len(options.child) == 0 {
		return deliverSession(ctx, env.UI, options.destination, credentials)
	}
	// A server in this process lasts as long as the child, which without its address would use some other server.
	credentials.Endpoint = admin.Endpoint()
	if source.Region, err = env.Region(ctx, admin); err != nil {
		return err
	}
	env.Mask(credentials.SecretKey, credentials.SessionToken)
	return env.RunChild(options.child, childVariables(env, credentials, source, wanted.token.secret))
}

// newRequest reads the token file that the options name. A profile that signs in by the same flow supplies the
// token and the role, if the options do not.
func newRequest(ctx context.Context, env *kit.Env, options sessionOptions, source config.Source) (request, error) {
	var saved config.SignIn
	if source.SignIn.Flow == options.flow {
		saved = source.SignIn
	}
	wanted := request{flow: options.flow, duration: options.duration, roleARN: cmp.Or(options.roleARN, saved.RoleARN)}
	var err error
	if options.flow == config.LDAP {
		wanted.login, wanted.token, err = readLogin(env, options, saved)
	} else if options.flow != "" {
		wanted.token, err = chooseProof(env, options, saved)
	}
	if err != nil {
		return request{}, err
	}
	if source.SignIn.Flow != "" {
		// Signing in first would only yield a session, which can neither call AssumeRole nor read settings.
		source.Missing = iam.Errorf(iam.InvalidInput, "the chosen server has %s and no key", source.SignIn.Origin()).
			WithHint("Get its session with: rcadm sts %s", source.SignIn.Flow)
		source.SignIn = config.SignIn{}
	}
	wanted.server, err = env.ClientConfig(ctx, source)
	return wanted, err
}

func (r request) issue(ctx context.Context, env *kit.Env) (aws.Credentials, error) {
	// The leeway allows for the request's own time, and for clocks that differ a little.
	const leeway = time.Minute
	issued, err := r.provider().Retrieve(ctx)
	granted := issued.Expires.Sub(env.Now())
	if err == nil && r.duration != 0 && (granted-r.duration).Abs() > leeway {
		env.UI.Warn("the server granted %s, not the %s that was asked for; the session ends at %s",
			timespec.Approximate(granted), timespec.Approximate(r.duration), issued.Expires.Format(time.RFC3339))
	}
	return issued, err
}

func (r request) issueUnlessCached(ctx context.Context, env *kit.Env) (aws.Credentials, error) {
	key, err := r.cacheKey(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	warn := func(err error) { env.UI.Warn("the session cannot be cached: %v", err) }
	cache, err := sessioncache.For(r.server.Endpoint)
	if err != nil {
		warn(err)
		return r.issue(ctx, env)
	}
	cache.Warn = warn
	return cache.Retrieve(ctx, key, func(ctx context.Context) (aws.Credentials, error) { return r.issue(ctx, env) })
}

// cacheKey returns all that must be equal for a cached session to serve this request.
func (r request) cacheKey(ctx context.Context) ([]string, error) {
	document, err := json.Marshal(r.policy)
	if err != nil {
		return nil, err
	}
	if r.flow == config.LDAP {
		if r.token.secret, err = stretchPassword(r.token.secret, r.login+" "+r.server.Endpoint); err != nil {
			return nil, err
		}
	}
	key := []string{
		string(r.flow), r.token.secret, r.token.audience, r.roleARN, r.duration.String(), string(document),
		r.server.Region,
	}
	if r.flow != "" {
		return key, nil
	}
	caller, err := r.server.Credentials.Retrieve(ctx)
	return append(key, caller.AccessKeyID, caller.SecretAccessKey, caller.SessionToken), err
}

type session struct {
	AccessKey    string    `json:"accessKey"`
	SecretKey    string    `json:"secretKey,omitempty"`
	SessionToken string    `json:"sessionToken,omitempty"`
	Expiration   time.Time `json:"expiration"`
}

func deliverSession(ctx context.Context, out *ui.Printer, to *kit.Destination, issued secretfile.Credentials) error {
	delivery := kit.Delivery[session]{
		To:          to,
		Credentials: issued,
		Result: func(withSecrets bool) session {
			result := session{AccessKey: issued.AccessKey, Expiration: *issued.Expiration}
			if withSecrets {
				result.SecretKey, result.SessionToken = issued.SecretKey, issued.SessionToken
			}
			return result
		},
		Show: func(shown session) {
			out.Fields(
				ui.Field{Label: "Expires", Value: out.Expiry(&shown.Expiration)},
				ui.Field{Label: "Access key", Value: ui.Cell{Text: shown.AccessKey, Tone: ui.Strong}},
				kit.SecretField("Secret key", shown.SecretKey),
				kit.SecretField("Session token", shown.SessionToken),
			)
		},
	}
	if err := delivery.Prepare(ctx); err != nil {
		return err
	}
	return delivery.Deliver(ctx)
}
