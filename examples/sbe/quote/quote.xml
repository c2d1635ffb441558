<?xml version="1.0" encoding="UTF-8"?>
<sbe:messageSchema xmlns:sbe="http://fixprotocol.io/2016/sbe" package="quote" id="7" version="0"
                   description="Currency prices from a made-up venue">
  <types>
    <composite name="messageHeader">
      <type name="blockLength" primitiveType="uint16"/>
      <type name="templateId" primitiveType="uint16"/>
      <type name="schemaId" primitiveType="uint16"/>
      <type name="version" primitiveType="uint16"/>
    </composite>
    <composite name="groupSizeEncoding">
      <type name="blockLength" primitiveType="uint16"/>
      <type name="numInGroup" primitiveType="uint16"/>
    </composite>
    <composite name="shortText">
      <type name="length" primitiveType="uint8"/>
      <type name="varData" primitiveType="uint8" length="0" characterEncoding="UTF-8"/>
    </composite>
    <type name="Symbol" primitiveType="char" length="8" description="A currency pair, such as EUR/USD"/>
    <composite name="Price" description="A decimal with five places">
      <type name="mantissa" primitiveType="int64"/>
      <type name="exponent" primitiveType="int8" presence="constant">-5</type>
    </composite>
    <enum name="State" encodingType="uint8">
      <validValue name="Firm" description="The price can be traded on">0</validValue>
      <validValue name="Indicative" description="The price is only a guide">1</validValue>
      <validValue name="Closed" description="The market is shut">2</validValue>
    </enum>
    <enum name="Side" encodingType="char">
      <validValue name="Bid">B</validValue>
      <validValue name="Ask">A</validValue>
    </enum>
    <set name="BookFlags" encodingType="uint8">
      <choice name="snapshot" description="The levels replace the whole book">0</choice>
      <choice name="lastInBatch">1</choice>
    </set>
  </types>

  <sbe:message name="Quote" id="1" description="The best bid and ask for a currency pair">
    <field name="time" id="1" type="uint64" description="Nanoseconds since the Unix epoch"/>
    <field name="symbol" id="2" type="Symbol"/>
    <field name="bid" id="3" type="Price"/>
    <field name="ask" id="4" type="Price"/>
    <field name="bidSize" id="5" type="uint32"/>
    <field name="askSize" id="6" type="uint32"/>
    <field name="state" id="7" type="State"/>
    <field name="validForMs" id="8" type="uint16" presence="optional" description="Null if it stands until replaced"/>
  </sbe:message>

  <sbe:message name="Book" id="2" description="The prices on offer for a currency pair">
    <field name="time" id="1" type="uint64" description="Nanoseconds since the Unix epoch"/>
    <field name="symbol" id="2" type="Symbol"/>
    <field name="flags" id="9" type="BookFlags"/>
    <group name="levels" id="10" description="Best price first">
      <field name="side" id="11" type="Side"/>
      <field name="price" id="12" type="Price"/>
      <field name="size" id="13" type="uint32"/>
    </group>
    <data name="venue" id="14" type="shortText"/>
  </sbe:message>
</sbe:messageSchema>
