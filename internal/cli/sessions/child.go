package sessions

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/cli/config"
	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/mchost"
	"github.com/rcadm/rcadm/internal/secretfile"
)

// childVariables gives a command the session, and keeps from it whatever would sign in with more rights.
func childVariables(env *kit.Env, session secretfile.Credentials, source config.Source, token string) []string {
	region := cmp.Or(source.Region, env.AmbientRegion())
	alias := mchost.Value(session.Endpoint, session.AccessKey, session.SecretKey, session.SessionToken)
	set := map[string]string{
		"RCADM_ENDPOINT":            session.Endpoint,
		"RCADM_ACCESS_KEY":          session.AccessKey,
		"RCADM_SECRET_KEY":          session.SecretKey,
		"RCADM_SESSION_TOKEN":       session.SessionToken,
		"RCADM_REGION":              source.Region,
		"AWS_REGION":                region,
		"AWS_DEFAULT_REGION":        region,
		"AWS_EC2_METADATA_DISABLED": "true",
		"MC_HOST_rcadm":             alias,
	}
	if source.CAFile != "" {
		set["RCADM_CA_FILE"], set["AWS_CA_BUNDLE"] = source.CAFile, source.CAFile
	}
	if source.Insecure {
		set["RCADM_INSECURE"] = "true"
	}
	for _, entry := range env.Variables {
		// Without its alias, mc would take the path for a local one, and move files there.
		name, value, _ := strings.Cut(entry, "=")
		if mchost.IsAliasOf(name, value, session.Endpoint) && holdsSecret(value, source.SecretKey) {
			set[name] = alias
		}
	}
	variables := session.Variables()
	for name, value := range set {
		variables = append(variables, secretfile.Variable{Name: name, Value: value})
	}

	stronger := []string{
		"RCADM_TOKEN", "RCADM_ROOT_PASSWORD", "RCADM_ROOT_PASSWORD_FILE",
		"RCADM_S3_SECRET_KEY", "RCADM_S3_SECRET_KEY_FILE",
	}
	secrets := []string{source.SecretKey, source.SessionToken, token}
	return env.ChildVariables(func(name string) bool {
		value := env.Variables.Get(name)
		leaks := slices.ContainsFunc(secrets, func(secret string) bool { return holdsSecret(value, secret) })
		return leaks || kit.SelectsServerOrIdentity(name) || slices.Contains(stronger, name)
	}, variables...)
}

// holdsSecret finds a secret alone, or as the password of a URL such as mc's and rc's. A mere part of a value
// does not count: the secret "minioadmin" must not take PATH with it.
func holdsSecret(value, secret string) bool {
	if secret == "" {
		return false
	}
	isPassword := func(text string) bool {
		beforeToken := strings.Contains(text, "://") && strings.Contains(text, ":"+secret+":")
		return beforeToken || strings.Contains(text, ":"+secret+"@")
	}
	unescaped, _ := url.PathUnescape(value) // What is not escaped is tried as it is.
	return strings.TrimSpace(value) == secret || isPassword(value) || isPassword(unescaped)
}
