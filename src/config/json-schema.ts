import * as v from 'valibot';
import type { JsonSchema } from './values/kind.js';

/** The parts of the library's schemas that are read here. */
interface Node extends v.GenericSchema {
  wrapped?: Node;
  entries?: Record<string, Node>;
  item?: Node;
}

/** A key with nothing after it has its default, but not inside a list. */
function orNull(json: JsonSchema): JsonSchema {
  return { ...json, type: [json.type, 'null'].flat() };
}

/** The JSON Schema of a section, a list or a value. `meanings` has the descriptions, by dotted key. */
export function jsonSchemaOf(
  node: Node,
  meanings: ReadonlyMap<string, string>,
  key = '',
  isInList = false,
): JsonSchema {
  if (node.wrapped) {
    const inner = jsonSchemaOf(node.wrapped, meanings, key, isInList);
    const byDefault: unknown = node.wrapped.entries ? undefined : v.getDefault(node);
    return { description: meanings.get(key), default: byDefault, ...(isInList ? inner : orNull(inner)) };
  }
  if (node.entries) {
    const properties = Object.entries(node.entries).map(([name, child]) => [
      name,
      jsonSchemaOf(child, meanings, key ? `${key}.${name}` : name, isInList),
    ]);
    return { type: 'object', additionalProperties: false, properties: Object.fromEntries(properties) };
  }
  if (node.item) return { type: 'array', items: jsonSchemaOf(node.item, meanings, key, true) };
  const metadata: JsonSchema = v.getMetadata(node);
  if (!metadata.type) throw new Error(`${key} has no JSON Schema`);
  return metadata;
}
