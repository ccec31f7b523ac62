apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  text: {{ .Values.text | toJson }}
  secret: {{ .Values.secret | toJson }}
