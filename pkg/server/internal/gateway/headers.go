package gateway

import (
	"net/http"
	"strings"
)

const (
	copySourceHeader       = "X-Amz-Copy-Source"
	taggingHeader          = "X-Amz-Tagging"
	taggingDirectiveHeader = "X-Amz-Tagging-Directive"
	retainUntilHeader      = "X-Amz-Object-Lock-Retain-Until-Date"
	lockModeHeader         = "X-Amz-Object-Lock-Mode"
	legalHoldHeader        = "X-Amz-Object-Lock-Legal-Hold"
	bucketLockHeader       = "X-Amz-Bucket-Object-Lock-Enabled"
	metadataPrefix         = "X-Amz-Meta-"
)

// headerGroup is a set of headers that go together. An operation is forwarded with those of its groups only.
type headerGroup uint16

const (
	contentHeaders headerGroup = 1 << iota
	protectionHeaders
	customerKeyHeaders
	checksumHeaders
	copyHeaders
	readHeaders
	matchHeaders
	bypassHeaders
	bucketLockHeaders

	everyOperation = ^headerGroup(0)
)

// headerRule is what the gateway knows of a request header. One that is in no group is accepted and dropped.
type headerRule struct {
	group headerGroup
	// actions are needed as well as the operation's.
	actions []string
	// condition is the key under which policies see it.
	condition string
	// upperCase is for values that stores read in any case, so that another spelling cannot evade a condition.
	upperCase bool
}

func headerRules() map[string]headerRule {
	rules := guardedHeaders()
	for group, names := range plainHeaders() {
		for name := range strings.FieldsSeq(names) {
			rules[name] = headerRule{group: group}
		}
	}
	return rules
}

// guardedHeaders are those that need a further action, or that a condition can test.
func guardedHeaders() map[string]headerRule {
	retention := []string{"s3:PutObjectRetention"}
	return map[string]headerRule{
		"X-Amz-Storage-Class": {group: contentHeaders, condition: "s3:x-amz-storage-class", upperCase: true},
		"X-Amz-Acl":           {group: contentHeaders | bucketLockHeaders, condition: "s3:x-amz-acl"},

		"X-Amz-Server-Side-Encryption": {group: protectionHeaders, condition: "s3:x-amz-server-side-encryption"},
		"X-Amz-Server-Side-Encryption-Customer-Algorithm": {
			group: customerKeyHeaders, condition: "s3:x-amz-server-side-encryption-customer-algorithm",
		},

		lockModeHeader: {
			group: protectionHeaders, actions: retention, condition: "s3:object-lock-mode", upperCase: true,
		},
		retainUntilHeader: {
			group: protectionHeaders, actions: retention, condition: "s3:object-lock-retain-until-date",
		},
		legalHoldHeader: {
			group: protectionHeaders, actions: []string{"s3:PutObjectLegalHold"},
			condition: "s3:object-lock-legal-hold", upperCase: true,
		},
		"X-Amz-Bypass-Governance-Retention": {group: bypassHeaders, actions: []string{"s3:BypassGovernanceRetention"}},
		bucketLockHeader: {
			group:   bucketLockHeaders,
			actions: []string{"s3:PutBucketObjectLockConfiguration", "s3:PutBucketVersioning"},
		},

		"X-Amz-Metadata-Directive": {group: copyHeaders, condition: "s3:x-amz-metadata-directive", upperCase: true},
		taggingDirectiveHeader:     {group: copyHeaders, upperCase: true},
	}
}

// plainHeaders lists the other known headers by group, separated by white space.
func plainHeaders() map[headerGroup]string {
	return map[headerGroup]string{
		0: `X-Amz-Date X-Amz-Security-Token X-Amz-Content-Sha256 X-Amz-Decoded-Content-Length X-Amz-Trailer
			X-Amz-User-Agent X-Amz-Api-Version X-Amz-Te X-Amz-Optional-Object-Attributes`,
		everyOperation: `X-Amz-Expected-Bucket-Owner`,
		contentHeaders: `Cache-Control Content-Disposition Content-Encoding Content-Language Content-Type Expires
			X-Amz-Tagging`,
		customerKeyHeaders: `X-Amz-Server-Side-Encryption-Customer-Key X-Amz-Server-Side-Encryption-Customer-Key-Md5`,
		checksumHeaders: `Content-Md5 X-Amz-Sdk-Checksum-Algorithm X-Amz-Checksum-Algorithm X-Amz-Checksum-Type
			X-Amz-Mp-Object-Size X-Amz-Checksum-Crc32 X-Amz-Checksum-Crc32c X-Amz-Checksum-Crc64nvme
			X-Amz-Checksum-Md5 X-Amz-Checksum-Sha1 X-Amz-Checksum-Sha256 X-Amz-Checksum-Sha512`,
		copyHeaders: `X-Amz-Copy-Source X-Amz-Copy-Source-Range X-Amz-Source-Expected-Bucket-Owner
			X-Amz-Object-Annotation-Directive X-Amz-Copy-Source-If-Match X-Amz-Copy-Source-If-None-Match
			X-Amz-Copy-Source-If-Modified-Since X-Amz-Copy-Source-If-Unmodified-Since
			X-Amz-Copy-Source-Server-Side-Encryption-Customer-Algorithm
			X-Amz-Copy-Source-Server-Side-Encryption-Customer-Key
			X-Amz-Copy-Source-Server-Side-Encryption-Customer-Key-Md5`,
		readHeaders:  `Range If-Range If-Modified-Since If-Unmodified-Since X-Amz-Checksum-Mode`,
		matchHeaders: `If-Match If-None-Match`,
	}
}

// takeHeader decides what becomes of one request header: it is forwarded, dropped, or the request is refused.
func (c *call) takeHeader(rules map[string]headerRule, name, value string) error {
	rule, known := rules[name]
	metadata, isMetadata := strings.CutPrefix(name, metadataPrefix)
	switch {
	case isMetadata && !isStoreCommand(metadata):
		rule.group = contentHeaders
	case !known && (strings.HasPrefix(name, "X-Amz-") || isVendorHeader(name)):
		return denied("the header %.80s needs a permission that the gateway does not check", name)
	case name == "X-Amz-Acl" && value != "private" && value != "bucket-owner-full-control":
		return denied("an ACL could give access that no policy here grants")
	case name == "X-Amz-Object-Annotation-Directive" && value != "EXCLUDE":
		return denied("copying annotations needs a permission that the gateway does not check")
	case name == "Content-Encoding":
		value = withoutChunkedCoding(value)
	case rule.group&(bypassHeaders|bucketLockHeaders) != 0 && strings.EqualFold(value, "false"):
		return nil
	}
	applies := rule.group&c.operation.headers != 0 || rule.group == everyOperation
	if !applies || value == "" && !isMetadata {
		return nil
	}
	if rule.upperCase {
		value = strings.ToUpper(value)
	}
	c.header[name] = []string{value}
	c.alsoNeeds = append(c.alsoNeeds, rule.actions...)
	if rule.condition != "" {
		c.conditions[rule.condition] = c.header[name]
	}
	return nil
}

func isVendorHeader(name string) bool {
	return strings.HasPrefix(name, "X-Minio-") || strings.HasPrefix(name, "X-Rustfs-")
}

// isStoreCommand reports whether a store acts on this metadata.
// Snowball, for one, unpacks an archive into other keys.
func isStoreCommand(metadata string) bool {
	return strings.Contains(metadata, "Snowball-") || isVendorHeader(metadata) ||
		strings.HasPrefix(metadata, "X-Amz-Object-Lock-") || metadata == taggingHeader
}

func withoutChunkedCoding(codings string) string {
	var kept []string
	for coding := range strings.SplitSeq(codings, ",") {
		if !strings.EqualFold(strings.TrimSpace(coding), "aws-chunked") {
			kept = append(kept, coding)
		}
	}
	return strings.TrimSpace(strings.Join(kept, ","))
}

// copyReplyHeaders passes on what describes the object, and nothing about the upstream or the connection to it.
func copyReplyHeaders(to, from http.Header) {
	to["Content-Type"] = nil // Or net/http would guess one.
	for name, values := range from {
		switch name {
		case "X-Amz-Request-Id", "X-Amz-Id-2", taggingHeader:
		case "Etag":
			to["ETag"] = values
		case "Accept-Ranges", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language",
			"Content-Length", "Content-Range", "Content-Type", "Expires", "Last-Modified", "Retry-After",
			"X-Content-Type-Options":
			to[name] = values
		default:
			// S3 sends these in lower case, and Python's clients hand metadata names to the caller as they came.
			if strings.HasPrefix(name, "X-Amz-") {
				to[strings.ToLower(name)] = values
			}
		}
	}
}
