package kit

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/cli/config"
	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/sts"
)

// LocalServer says how to reach the server of a data folder, as root.
type LocalServer struct {
	URL, AccessKey, SecretKey string
	// TLS is nil over plain HTTP.
	TLS *tls.Config
	// Folder is the data folder's absolute path if this process serves it, and empty if another does.
	Folder string
}

// Client returns a client of the server that the flags, the variables or the current profile choose.
func (e *Env) Client(ctx context.Context) (*client.Client, error) {
	source, err := e.Settings.Source()
	if err != nil {
		return nil, err
	}
	return e.ClientOf(ctx, source)
}

// ClientOfExisting is Client for a command that must not take a mistyped data folder for an empty server.
// Its export would replace a good one, and its audit would pass.
func (e *Env) ClientOfExisting(ctx context.Context) (*client.Client, error) {
	source, err := e.Settings.Source()
	if err != nil {
		return nil, err
	}
	source.MustExist = true
	return e.ClientOf(ctx, source)
}

// ClientOf returns a client of the given server.
func (e *Env) ClientOf(ctx context.Context, source config.Source) (*client.Client, error) {
	server, err := e.ClientConfig(ctx, source)
	if err != nil {
		return nil, err
	}
	return client.New(server)
}

// ClientConfig returns how to reach the given server. A data folder stays open until the command ends.
func (e *Env) ClientConfig(ctx context.Context, source config.Source) (client.Config, error) {
	if source.Warning != "" {
		e.UI.Warn("%s", source.Warning)
	}
	options, err := e.transportOptions(source)
	if err != nil {
		return client.Config{}, err
	}
	if source.Local {
		local, err := e.OpenLocal(ctx, e, source.MustExist)
		if err != nil {
			return client.Config{}, err
		}
		e.ServedFolder = local.Folder
		source.Endpoint, source.AccessKey, source.SecretKey = local.URL, local.AccessKey, local.SecretKey
		source.Dialect = cmp.Or(source.Dialect, backend.Bundled)
		options.Direct, options.TLS = true, local.TLS
	}
	httpClient, err := transport.NewHTTPClient(options)
	if err != nil {
		return client.Config{}, err
	}
	httpClient.Transport = cmp.Or(e.Network, httpClient.Transport)
	server := client.Config{
		Endpoint: source.Endpoint, Region: source.Region, Dialect: source.Dialect,
		HTTPClient: httpClient, ShortLived: true,
	}
	if !source.Local && e.Settings.Override(config.Profile{}).Dialect == "" {
		// A profile may have outlived the server that it was made for.
		server.Dialect, server.LastDialect = "", source.Dialect
	}
	if !source.Local && e.CacheFolder != "" {
		server.CacheFolder = filepath.Join(e.CacheFolder, "rcadm", "servers")
		server.CacheOwner = fmt.Sprint(source.AccessKey, source.SignIn)
	}
	token, err := e.tokenOf(source.SignIn)
	if err != nil {
		return client.Config{}, err
	}
	server.Credentials = credentialsOf(source, token, server)
	return server, nil
}

// credentialsOf returns the source's key. For a source with a token, it gets a short session when
// the first request needs one, and keeps that in memory only.
func credentialsOf(source config.Source, token sts.TokenSource, server client.Config) aws.CredentialsProvider {
	roleARN := source.SignIn.RoleARN
	var signIn aws.CredentialsProvider
	switch source.SignIn.Flow {
	case config.WebIdentity:
		signIn = sts.WebIdentity{Server: server, Token: token, RoleARN: roleARN, Duration: sts.MinDuration}
	case config.CustomToken:
		signIn = sts.CustomToken{Server: server, Token: token, RoleARN: roleARN, Duration: sts.MinDuration}
	case config.LDAP:
		password := sts.PasswordFile(source.SignIn.PasswordFile)
		signIn = sts.LDAP{Server: server, Login: source.SignIn.Login, Password: password, Duration: sts.MinDuration}
	default:
		key := aws.Credentials{
			AccessKeyID: source.AccessKey, SecretAccessKey: source.SecretKey, SessionToken: source.SessionToken,
		}
		return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return key, source.Missing
		})
	}
	return aws.NewCredentialsCache(untilRefused(signIn), func(options *aws.CredentialsCacheOptions) {
		options.ExpiryWindow = sts.MinDuration / 10
	})
}

// untilRefused does not repeat a sign-in that was refused. Every request of a command asks for credentials, and a
// directory locks an account after a few wrong passwords.
func untilRefused(signIn aws.CredentialsProvider) aws.CredentialsProviderFunc {
	var refusal atomic.Pointer[error]
	return func(ctx context.Context) (aws.Credentials, error) {
		if refused := refusal.Load(); refused != nil {
			return aws.Credentials{}, *refused
		}
		session, err := signIn.Retrieve(ctx)
		if errors.Is(err, iam.ErrRefused) {
			refusal.Store(&err)
		}
		return session, err
	}
}

// Transport returns a way to reach a plugin or a provider that honours --ca-file, --insecure and --debug.
func (e *Env) Transport() (http.RoundTripper, error) {
	options, err := e.transportOptions(config.Source{Profile: e.Settings.Override(config.Profile{})})
	if err != nil {
		return nil, err
	}
	httpClient, err := transport.NewHTTPClient(options)
	if err != nil {
		return nil, err
	}
	return httpClient.Transport, nil
}

func (e *Env) transportOptions(source config.Source) (transport.Options, error) {
	timeout, err := e.Settings.Timeout()
	options := transport.Options{CAFiles: source.ExtraCAFiles, Insecure: source.Insecure, Timeout: timeout}
	if source.CAFile != "" {
		options.CAFiles = append(options.CAFiles, source.CAFile)
	}
	if e.Settings.Debug() {
		options.Debug = e.Stderr
	}
	return options, err
}

// PublicEndpoint returns the address to hand out with credentials. A server in this process has none.
func (e *Env) PublicEndpoint(admin *client.Client) string {
	if e.ServedFolder != "" {
		return ""
	}
	return admin.Endpoint()
}
