{{- /*
For each share of memory, a schedule that has it from tide.lead before its start. A ramp ends only at the start, and the
last containers then still have their grace. A share of CPU holds at once, and needs none.
*/ -}}
{{- define "cotenant.leads" -}}
{{- $epoch := mustToDate "2006-01-02T15:04Z07:00" "1970-01-01T00:00Z" -}}
{{- $minutes := div (mustDateModify .Values.tide.lead $epoch | unixEpoch | atoi) 60 -}}
{{- $schedules := .Values.config.schedules -}}
{{- $names := list -}}
{{- range $schedules }}{{ $names = append $names (toString .name) }}{{ end -}}
{{- $leads := list -}}
{{- range $index, $one := $schedules -}}
{{- $name := printf "before-%v" ($one.name | default (add1 $index)) -}}
{{- if and $minutes $one.memory (not (has $name $names)) (not (hasPrefix "before-" (toString $one.name))) -}}
{{- $lead := set (pick $one "timeZone" "drain" "memory") "name" $name -}}
{{- $earlier := include ($one.start | empty | ternary "cotenant.earlierTime" "cotenant.earlierCron") (list (toString ($one.start | default $one.from)) $minutes) -}}
{{- if not $earlier -}}
{{- fail (printf "config.schedules[%d]: its start cannot be moved by tide.lead; add a schedule named %s that opens earlier with the same memory, or set tide.lead to 0m" $index $name) -}}
{{- end -}}
{{- $span := $one.start | empty | ternary (dict "from" $earlier "until" $one.from) (dict "start" $earlier "end" $one.start) -}}
{{- $leads = append $leads (merge $lead $span) -}}
{{- end -}}
{{- end -}}
{{- toYaml $leads -}}
{{- end }}

{{- /* Of a list: a date and time, and minutes. Seconds and an offset are kept as they are. */ -}}
{{- define "cotenant.earlierTime" -}}
{{- $time := first . -}}
{{- if regexMatch "^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}" $time -}}
{{- $clock := printf "%sT%sZ" (substr 0 10 $time) (substr 11 16 $time) | mustToDate "2006-01-02T15:04Z07:00" -}}
{{- dateInZone "2006-01-02T15:04" (dateModify (printf "-%dm" (last .)) $clock) "UTC" }}{{ substr 16 -1 $time -}}
{{- end -}}
{{- end }}

{{- /* Of a list: a cron expression, and minutes. Empty where that takes more than new minutes and hours. */ -}}
{{- define "cotenant.earlierCron" -}}
{{- $fields := regexSplit " +" (first . | trim) -1 -}}
{{- if regexMatch "^[0-9]+ [0-9]+(,[0-9]+)* [^ ]+ [^ ]+ [^ ]+$" (join " " $fields) -}}
{{- $days := slice $fields 2 | join " " -}}
{{- $shift := sub (first $fields | atoi) (last .) -}}
{{- $hours := list -}}
{{- $isSameDay := true -}}
{{- range index $fields 1 | splitList "," -}}
{{- $at := add (mul (atoi .) 60) $shift -}}
{{- $isSameDay = and $isSameDay (ge $at 0) -}}
{{- $hours = append $hours (div (mod (add $at 1440) 1440) 60) -}}
{{- end -}}
{{- if or $isSameDay (eq $days "* * *") }}{{ mod (add $shift 1440) 60 }} {{ join "," $hours }} {{ $days }}{{ end -}}
{{- end -}}
{{- end }}
