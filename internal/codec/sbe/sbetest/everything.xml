<?xml version="1.0" encoding="UTF-8"?>
<!-- One of each thing that a schema can say, with names that are awkward in Go. -->
<messageSchema package="test.func" id="9" version="2" byteOrder="bigEndian" headerType="head">
  <types>
    <composite name="head">
      <type name="blockLength" primitiveType="uint64"/>
      <type name="templateId" primitiveType="uint8"/>
      <type name="schemaId" primitiveType="uint32"/>
      <type name="version" primitiveType="uint8"/>
      <type name="numGroups" primitiveType="uint8"/>
      <type name="numVarDataFields" primitiveType="uint8"/>
    </composite>
    <composite name="groupSizeEncoding">
      <type name="blockLength" primitiveType="uint8"/>
      <type name="numInGroup" primitiveType="uint8" maxValue="200"/>
    </composite>
    <composite name="wide">
      <type name="blockLength" primitiveType="uint64"/>
      <type name="numInGroup" primitiveType="uint64"/>
    </composite>
    <composite name="blob">
      <type name="length" primitiveType="uint64"/>
      <type name="varData" primitiveType="uint8" length="0"/>
    </composite>
    <composite name="note">
      <type name="length" primitiveType="uint8" maxValue="8"/>
      <type name="varData" primitiveType="uint8" length="0" characterEncoding="UTF-8" offset="2"/>
    </composite>
    <type name="code" primitiveType="char" length="4"/>
    <type name="latin" primitiveType="char" length="4" characterEncoding="ISO-8859-1"/>
    <type name="utf16" primitiveType="char" length="6" characterEncoding="UTF-16LE"/>
    <type name="flag" primitiveType="char" presence="optional" nullValue="0"/>
    <type name="percent" primitiveType="int8" minValue="0" maxValue="100"/>
    <type name="ratio" primitiveType="double" minValue="-1" maxValue="1.5" nullValue="-Infinity"/>
    <type name="pair" primitiveType="int16" length="2" minValue="-5" presence="optional"/>
    <type name="floats" primitiveType="float" length="2"/>
    <type name="nothing" primitiveType="int32" length="0"/>
    <type name="unit" primitiveType="uint8" presence="constant" valueRef="Optional.put"/>
    <type name="venue" primitiveType="char" presence="constant">a "b" `c` %s</type>
    <enum name="Optional" encodingType="int8">
      <validValue name="put">1</validValue>
      <validValue name="Put">-2</validValue>
    </enum>
    <enum name="side" encodingType="char">
      <validValue name="Buy">1</validValue>
      <validValue name="Z">'</validValue>
    </enum>
    <enum name="none" encodingType="uint8"/>
    <set name="bits" encodingType="uint64">
      <choice name="low">0</choice>
      <choice name="high">63</choice>
    </set>
    <composite name="price">
      <type name="mantissa" primitiveType="int32" presence="optional"/>
      <type name="exponent" primitiveType="int8" presence="constant">-2</type>
    </composite>
    <composite name="decimal">
      <type name="exponent" primitiveType="int8"/>
      <type name="mantissa" primitiveType="int16"/>
    </composite>
    <composite name="gap">
      <ref name="nothing" type="nothing" offset="2"/>
    </composite>
    <composite name="outer">
      <composite name="inner">
        <ref name="share" type="percent"/>
      </composite>
      <ref name="side" type="side" presence="optional" offset="2"/>
      <ref name="venue" type="venue"/>
    </composite>
  </types>
  <message name="All" id="1" description="Ends a line&#10;func init() { panic(1) } /* `&#xFEFF; %d">
    <field name="i64" type="int64" presence="optional" description="+build ignore"/>
    <field name="u64" type="uint64" presence="optional" description="a&#10;//go:generate false"/>
    <field name="f32" type="float" presence="optional"/>
    <field name="code" type="code" presence="optional"/>
    <field name="latin" type="latin" presence="optional"/>
    <field name="utf16" type="utf16" presence="optional"/>
    <field name="flag" type="flag"/>
    <field name="percent" type="percent" presence="optional"/>
    <field name="ratio" type="ratio" presence="optional"/>
    <field name="pair" type="pair"/>
    <field name="nothing" type="nothing"/>
    <field name="unit" type="unit"/>
    <field name="side" type="side" presence="optional"/>
    <field name="none" type="none" presence="optional"/>
    <field name="bits" type="bits" presence="optional"/>
    <field name="price" type="price"/>
    <field name="decimal" type="decimal" presence="optional"/>
    <field name="gap" type="gap" presence="optional"/>
    <field name="outer" type="outer" presence="optional" sinceVersion="1"/>
    <group name="legs">
      <field name="floats" type="floats"/>
      <field name="kind" type="Optional" sinceVersion="2"/>
      <group name="marks" dimensionType="wide">
        <field name="unit" type="unit"/>
      </group>
      <data name="note" type="note"/>
    </group>
    <group name="later" sinceVersion="2">
      <field name="n" type="uint8"/>
    </group>
    <data name="blob" type="blob" sinceVersion="2"/>
  </message>
  <message name="1 &quot;odd&quot;; name%d" id="2" blockLength="16">
    <field name="AppendBinary" type="uint8"/>
    <field name="appendBinary" type="uint8"/>
    <field name="x int }; var y = `%!" type="percent"/>
    <field name="値" type="char"/>
    <field name="_" type="double" presence="optional" offset="4" sinceVersion="1"/>
  </message>
  <message name="Some" id="3"/>
  <!--
//go:generate false
  -->
</messageSchema>
