package record

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/mchost"
)

// Environment returns the NAME=value entries to run a job with, given those that it would otherwise have.
//
// It sends the AWS CLI and SDKs, rclone, restic and mc to the gateway. A variable of the job's own that holds the
// server's address or the caller's key gets the gateway's instead, and any other that holds a secret is left out.
func (r *Recording) Environment(base []string) []string {
	variables := map[string]string{}
	for _, entry := range base {
		name, value, _ := strings.Cut(entry, "=")
		value = r.redirect(name, value)
		if !signsInOtherwise(name) && !holds(value, r.caller.SecretAccessKey) && !holds(value, r.caller.SessionToken) {
			variables[name] = value
		}
	}
	direct := strings.TrimPrefix(variables["NO_PROXY"]+",127.0.0.1", ",")
	if variables["no_proxy"] != "" {
		direct = variables["no_proxy"] + ",127.0.0.1"
	}
	if variables["no_proxy"] != "*" && variables["NO_PROXY"] != "*" {
		variables["NO_PROXY"], variables["no_proxy"] = direct, direct
	}
	maps.Copy(variables, map[string]string{
		"AWS_ENDPOINT_URL":          r.Endpoint,
		"AWS_ENDPOINT_URL_S3":       r.Endpoint,
		"AWS_ACCESS_KEY_ID":         r.AccessKey,
		"AWS_SECRET_ACCESS_KEY":     r.SecretKey,
		"AWS_REGION":                r.Region,
		"AWS_DEFAULT_REGION":        r.Region,
		"AWS_EC2_METADATA_DISABLED": "true",

		// These outrank rclone's configuration file, for each remote of the type s3.
		"RCLONE_S3_ENDPOINT":           r.Endpoint,
		"RCLONE_S3_ACCESS_KEY_ID":      r.AccessKey,
		"RCLONE_S3_SECRET_ACCESS_KEY":  r.SecretKey,
		"RCLONE_CONFIG_RCADM_TYPE":     "s3",
		"RCLONE_CONFIG_RCADM_PROVIDER": "Other",

		"MC_HOST_rcadm":    mchost.Value(r.Endpoint, r.AccessKey, r.SecretKey),
		"RCADM_ENDPOINT":   r.Endpoint,
		"RCADM_ACCESS_KEY": r.AccessKey,
		"RCADM_SECRET_KEY": r.SecretKey,
	})
	entries := make([]string, 0, len(variables))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		entries = append(entries, name+"="+variables[name])
	}
	return entries
}

// redirect returns a variable's value with the gateway in place of the server.
func (r *Recording) redirect(name, value string) string {
	switch {
	case mchost.IsAliasOf(name, value, r.admin.Endpoint()) && holds(value, r.caller.SecretAccessKey):
		return mchost.Value(r.Endpoint, r.AccessKey, r.SecretKey)
	case value == r.caller.AccessKeyID && strings.Contains(name, "KEY") && !strings.Contains(name, "SECRET"):
		return r.AccessKey
	case value == r.caller.SecretAccessKey && strings.Contains(name, "SECRET"):
		// Any other name may be that of another password that happens to be the same, such as restic's.
		return r.SecretKey
	}
	// restic writes s3: before the address, and may leave out https://.
	server := r.admin.Endpoint()
	for _, spelling := range [][2]string{
		{server, r.Endpoint},
		{"s3:" + server, "s3:" + r.Endpoint},
		{"s3:" + strings.TrimPrefix(server, "https://"), "s3:" + r.Endpoint},
	} {
		rest, found := strings.CutPrefix(value, spelling[0])
		if found && (rest == "" || rest[0] == '/') {
			return spelling[1] + rest
		}
	}
	return value
}

// signsInOtherwise reports whether a variable would take the job past the gateway, or give it other credentials.
func signsInOtherwise(name string) bool {
	return strings.HasPrefix(name, "RCADM_") || strings.HasPrefix(name, "AWS_CONTAINER_") || slices.Contains([]string{
		"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN", "AWS_CREDENTIAL_EXPIRATION", "AWS_ACCESS_KEY", "AWS_SECRET_KEY",
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "RCLONE_S3_SESSION_TOKEN",
	}, name)
}

// holds reports whether a value gives a secret away. A short secret must stand as a word of its own and not as part
// of a path, or "minioadmin" could take HOME and PATH with it.
func holds(value, secret string) bool {
	const unmistakable = 16
	if secret == "" {
		return false
	}
	unescaped, _ := url.PathUnescape(value) // What is not escaped is tried as it is.
	return slices.ContainsFunc([]string{value, unescaped}, func(text string) bool {
		if len(secret) >= unmistakable || strings.ContainsFunc(secret, isSeparator) {
			return strings.Contains(text, secret)
		}
		return slices.Contains(strings.FieldsFunc(text, isSeparator), secret)
	})
}

func isSeparator(c rune) bool { return strings.ContainsRune(" \t\r\n:;,=@&\"'", c) }
